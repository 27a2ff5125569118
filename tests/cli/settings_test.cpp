#include "cli/settings.hpp"

#include "tests/support/expect.hpp"

namespace assay::cli {
namespace {

using test::mentions;
using test::refusal;

struct Parsed {
  int count = 1;
  std::string name;
  bool fast = false;
  std::vector<std::string> inputs;

  explicit Parsed(const std::vector<std::string>& arguments, const std::string& config = "") {
    Options options;
    options.integer("max-count,n", count, -5, 100, "how many");
    options.text("name", "TEXT", name, "what");
    options.flag("fast", fast, "whether");
    options.positional("input", inputs);
    apply_settings(options,
                   {parse_config(config, "a.ini", {"job", "other"})["job"], parse_arguments(options, arguments)});
  }
};

TEST(Values, SizesAreBinaryAndDurationsSeconds) {
  EXPECT_EQ(parse_size("8G"), std::int64_t{8} << 30);
  EXPECT_EQ(parse_size("1.5 kib"), 1536);
  EXPECT_EQ(parse_duration("90"), 90);
  EXPECT_EQ(parse_duration("15m"), 900);
  EXPECT_EQ(parse_duration("0.5h"), 1800);
  for (const char* text : {"", "G", "-1", "1e30", "nan", "inf", "12X", "1,5"}) {
    EXPECT_THROW(parse_size(text), InputError) << text;
    EXPECT_THROW(parse_duration(text), InputError) << text;
  }
}

TEST(Arguments, TakeEveryUsualSpellingAndTheLastWins) {
  EXPECT_EQ(Parsed({"--max_count=7"}).count, 7);
  EXPECT_EQ(Parsed({"-n7"}).count, 7);
  EXPECT_EQ(Parsed({"-n", "7", "--max-count", "-2"}).count, -2);
  EXPECT_EQ(Parsed({"--name=a_b"}).name, "a_b");
  EXPECT_EQ(Parsed({"a", "--fast", "b", "--", "--c_d"}).inputs, (std::vector<std::string>{"a", "b", "--c_d"}));
}

TEST(Arguments, MistakesAreNamed) {
  EXPECT_TRUE(mentions(refusal([] { Parsed({"--nam", "x"}); }), "did you mean '--name'"));
  EXPECT_TRUE(mentions(refusal([] { Parsed({"-n", "101"}); }), "--max-count (-n): '101' is not a whole number"));
  EXPECT_TRUE(mentions(refusal([] { Parsed({"--name"}); }), "--name"));
  EXPECT_TRUE(mentions(refusal([] { Parsed({"--name", "--fast"}); }), "--name"));
}

TEST(Config, YieldsToTheCommandLine) {
  const Parsed parsed({"-n", "3", "x"}, "[job]\nmax-count = 9\nname = kept\ninput = y\n[other]\nname = no");
  EXPECT_EQ(parsed.count, 3);
  EXPECT_EQ(parsed.name, "kept");
  EXPECT_EQ(parsed.inputs, std::vector<std::string>{"x"});
}

TEST(Config, ReadsAsPeopleSaveIt) {
  const Parsed parsed({},
                      "; note\r\n[ Job ] # c\r\n\r\n  Max_Count\t= 9  # nine\r\nname = \"a "
                      "#1\"\r\nfast=Yes\r\ninput=a\r\ninput=b");
  EXPECT_EQ(parsed.count, 9);
  EXPECT_EQ(parsed.name, "a #1");
  EXPECT_TRUE(parsed.fast);
  EXPECT_EQ(parsed.inputs.size(), 2U);
}

TEST(Config, MistakesAreNamedWithTheirLine) {
  const auto refused = [](const char* text) { return refusal([&] { Parsed({}, text); }); };
  EXPECT_EQ(refused("[job]\n\nnme = x"), "a.ini, line 3: unknown option 'nme'; did you mean 'name'?");
  EXPECT_TRUE(mentions(refused("[jbo]"), "a.ini, line 1: there is no command 'jbo'"));
  EXPECT_TRUE(mentions(refused("[job]\nfast"), "a.ini, line 2"));
  EXPECT_TRUE(mentions(refused("[job]\nfast = maybe"), "a.ini, line 2: fast: 'maybe'"));
}

}  // namespace
}  // namespace assay::cli
