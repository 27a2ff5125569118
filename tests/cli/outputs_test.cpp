// No command replaces an input, or a file of another kind, and none loses its result.
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "tests/support/expect.hpp"
#include "tests/support/support.hpp"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;
using test::mentions;

class OutputFiles : public testing::Test {
 protected:
  static test::Outcome on_cpu(std::vector<std::string> words) {
    words.insert(words.end(), {"--device", "cpu"});
    return test::run_assay(words);
  }

  static void expect_kept(const std::string& file, const std::vector<std::string>& words, const std::string& cause) {
    const std::string before = test::read_file(file);
    const test::Outcome outcome = on_cpu(words);
    EXPECT_EQ(outcome.exit_code, 2);
    EXPECT_TRUE(mentions(outcome.err, cause));
    EXPECT_TRUE(test::read_file(file) == before);
  }

  test::ScratchFolder folder;
  std::string molecule = folder.write("geometry", "2\n\nH 0 0 0\nH 0 0 0.74\n");
  std::string json = folder / "r.json";
  std::string page = folder / "r.html";
};

TEST_F(OutputFiles, ReplaceOnlyTheirOwnKindUnlessTold) {
  for (int run = 0; run < 2; ++run) ASSERT_EQ(on_cpu({"info", "--json", json, "--html", page}).exit_code, 0);
  const std::string set = folder / "set.h5";
  ASSERT_EQ(on_cpu({"convert", molecule, "-o", set}).exit_code, 0);
  fs::create_symlink(set, folder / "link.json");
  expect_kept(set, {"info", "--json", folder / "link.json"}, "holds a molecule set");
  expect_kept(set, {"report", json, "-o", set}, "--overwrite");
  expect_kept(json, {"info", "--html", json}, "holds a JSON result");
  expect_kept(molecule, {"info", "--json", molecule}, "holds molecules as XYZ");
  const std::string foreign = folder.write("config.json", R"({"hidden_size": 8})");
  expect_kept(foreign, {"info", "--json", foreign}, "holds other data");
  EXPECT_EQ(on_cpu({"info", "--json", foreign, "--overwrite"}).exit_code, 0);
  EXPECT_EQ(test::read_json(foreign).at("command"), "info");
}

TEST_F(OutputFiles, AreNoInputUnderAnyName) {
  ASSERT_EQ(on_cpu({"info", "--json", json}).exit_code, 0);
  fs::create_hard_link(json, folder / "baseline");
  expect_kept(json, {"check", "--baseline", folder / "baseline", "--json", json}, "would overwrite");
  const std::string plan = folder.write("plan.ini", "[check]\nbaseline = " + json + "\n");
  expect_kept(json, {"run", plan, "-o", folder / "out", "--json", json}, "would overwrite");
}

TEST_F(OutputFiles, TheSamplesReplaceOnlySamples) {
  if (find_command("dft") == nullptr) GTEST_SKIP() << "this build has no DFT";
  const std::string step = "[dft]\nbasis = sto-3g\ngrid-level = 0\n";
  const std::string own = folder.write("own.ini", step + "input = " + molecule + "\n");
  const std::string samples = folder.write("samples.ini", step + "limit = 1\n");
  ASSERT_EQ(on_cpu({"run", own, "-o", folder.path()}).exit_code, 0);
  expect_kept(folder / "dft.h5", {"run", samples, "-o", folder.path()}, "--overwrite");
  EXPECT_EQ(on_cpu({"run", samples, "-o", folder.path(), "--overwrite"}).exit_code, 0);
  EXPECT_EQ(on_cpu({"run", samples, "-o", folder.path()}).exit_code, 0);
  EXPECT_EQ(test::read_json(folder / "result.json").at("dft").at("computed"), 1);
}

TEST_F(OutputFiles, AreWrittenAfterThePipeHasClosed) {
  // The pipe's only reader is gone before the program starts.
  const std::string script =
      R"(mkfifo "$2"; exec 3<>"$2" 4>"$2" 3<&-; exec "$0" hpl --n 64 --device cpu --json "$1" >&4)";
  EXPECT_EQ(test::Process("/bin/sh", {"-c", script, test::assay_path(), json, folder / "pipe"}, {}).wait().exit_code,
            0);
  EXPECT_EQ(test::read_json(json).at("status"), "passed");
}

TEST_F(OutputFiles, JsonPastTheLimitsIsRefusedBeforeItIsParsed) {
  const std::string start = R"({"format": "assay-result", "text": "\"[[[:", "a": )";
  const std::string deep =
      folder.write("deep.json", start + std::string(300'000, '[') + std::string(300'000, ']') + R"(, "b": 1})");
  std::string keys = start + "1";
  for (int key = 0; key < 1000; ++key) keys += ", \"k" + std::to_string(key) + "\": 1";
  EXPECT_TRUE(mentions(on_cpu({"report", deep, "-o", page}).err, "deeper than 32 levels"));
  EXPECT_TRUE(mentions(on_cpu({"check", "--baseline", deep, "--json", json}).err, "deeper than 32 levels"));
  EXPECT_TRUE(
      mentions(on_cpu({"report", folder.write("wide.json", keys + "}"), "-o", page}).err, "more than 1000 keys"));
}

}  // namespace
}  // namespace assay::cli
