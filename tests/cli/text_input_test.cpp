// Each kind of text file that users write, as Windows saves it.
#include "chem/basis.hpp"
#include "cli/settings.hpp"
#include "hpl/dat_file.hpp"
#include "models/config.hpp"
#include "tests/support/expect.hpp"
#include "tests/support/support.hpp"
#include "tests/support/utf16.hpp"

namespace assay::cli {
namespace {

class TextInput : public testing::Test {
 protected:
  /// In UTF-8 with a byte-order mark, and in UTF-16.
  [[nodiscard]] std::vector<std::string> files_of(const std::string& ascii) const {
    return {folder.write("marked", "\uFEFF" + ascii), folder.write("wide", test::as_utf16(ascii))};
  }

  test::ScratchFolder folder;
};

TEST_F(TextInput, Basis) {
  for (const std::string& path : files_of("H S\r\n 0.5 1\r\n"))
    EXPECT_EQ(chem::BasisSet::load(path).shells(1).at(0).exponents, std::vector{0.5});
}

TEST_F(TextInput, HplDat) {
  const std::string text = test::read_file(test::source_path("inputs/HPL.dat"));
  for (const std::string& path : files_of(text)) EXPECT_EQ(hpl::load_dat(path), text);
}

TEST_F(TextInput, ConfigAndPlan) {
  for (const std::string& path : files_of("[hpl]\r\nn = 100\r\n"))
    EXPECT_EQ(parse_config(read_ini_file(path), path, {"hpl"})["hpl"].at(0).value, "100");
}

TEST_F(TextInput, ModelConfig) {
  const std::string text = R"({"model_type": "llama", "vocab_size": 123, "hidden_size": 64, "intermediate_size": 128,
                               "num_hidden_layers": 1, "num_attention_heads": 4})";
  for (const std::string& path : files_of(text))
    EXPECT_EQ(std::get<models::DecoderConfig>(models::read_config(path)).vocabulary, 123);
}

}  // namespace
}  // namespace assay::cli
