#include "base/text_file.hpp"

#include "tests/support/expect.hpp"
#include "tests/support/support.hpp"
#include "tests/support/utf16.hpp"

namespace assay {
namespace {

std::string text_of_file(const std::string& bytes) {
  const test::ScratchFolder folder;
  return read_text_file(folder.write("text", bytes), 1U << 20U, "too large");
}

TEST(TextFile, EveryEncodingGivesUtf8WithoutAMark) {
  const std::u16string text = u"\u00C5 = 1\r\n";
  for (const std::string& bytes : {std::string("\u00C5 = 1\r\n"), std::string("\uFEFF\u00C5 = 1\r\n"),
                                   test::as_utf16(text), test::as_utf16(text, true)}) {
    EXPECT_EQ(text_of_file(bytes), "\u00C5 = 1\r\n");
  }
  EXPECT_EQ(text_of_file(""), "");
}

TEST(TextFile, ACharacterMaySpanTwoBlocks) {
  constexpr std::size_t kBefore = (1U << 14U) - 2;
  EXPECT_EQ(text_of_file(test::as_utf16(std::u16string(kBefore, 'x') + u"\U0001F600")),
            std::string(kBefore, 'x') + "\U0001F600");
}

TEST(TextFile, FailuresNameTheCause) {
  const test::ScratchFolder folder;
  const auto of = [](const std::string& path) { return test::refusal([&] { read_text_file(path, 10, "too large"); }); };
  EXPECT_TRUE(test::mentions(of(folder / "absent"), "absent: No such file"));
  EXPECT_TRUE(test::mentions(of(folder.path()), "Is a directory"));
  EXPECT_TRUE(
      test::mentions(of(folder.write("cut", test::as_utf16("ab").substr(0, 5))), "cut: the UTF-16 text is damaged"));
  EXPECT_EQ(of(folder.write("fits", std::string(10, 'x'))), "");
  EXPECT_EQ(of(folder.write("large", std::string(11, 'x'))), "too large");
  EXPECT_EQ(of("/dev/zero"), "too large");
}

}  // namespace
}  // namespace assay
