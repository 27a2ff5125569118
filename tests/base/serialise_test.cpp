#include "base/serialise.hpp"

#include <gtest/gtest.h>

#include <utility>
#include <vector>

namespace assay {
namespace {

struct Nested {
  int number = 0;
  std::vector<std::pair<std::string, double>> named;
  std::vector<std::vector<int>> lists;

  auto fields() { return std::tie(number, named, lists); }
  bool operator==(const Nested&) const = default;
};

TEST(Serialise, TheLayoutIsFixed) {
  using namespace std::string_literals;
  EXPECT_EQ(to_bytes(std::uint8_t{7}, "ab"s, std::vector<std::int16_t>{1, 2}, std::vector{"c"s}),
            "\7\2\0\0\0ab\2\0\0\0\1\0\2\0\1\0\0\0\1\0\0\0c"s);
}

TEST(Serialise, NestedValuesComeBackAndShortBytesAreRefused) {
  const std::vector<Nested> values = {{1, {{"a", 0.5}, {"", 2}}, {{}, {3, 4}}}, {}};
  const std::string bytes = to_bytes(values);
  EXPECT_EQ(from_bytes<std::vector<Nested>>(bytes), values);
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THROW(from_bytes<std::vector<Nested>>(bytes.substr(0, size)), RunError) << size;
  EXPECT_THROW(from_bytes<std::vector<Nested>>("\xFF\xFF\xFF\xFF"), RunError);
}

}  // namespace
}  // namespace assay
