#include "base/counting_allocator.hpp"

#include <gtest/gtest.h>

#include <array>
#include <vector>

namespace assay {
namespace {

TEST(CountingAllocator, CountsPastFourGibWithoutMemory) {
  CountingAllocator counter(256);
  EXPECT_EQ(counter.take<double>(std::int64_t{1} << 32), nullptr);
  EXPECT_EQ(counter.take<char>(1), nullptr);
  EXPECT_EQ(counter.used_bytes(), (std::int64_t{8} << 32) + 256);
}

TEST(CountingAllocator, StartsEachArrayOfARangeAligned) {
  alignas(16) std::array<std::byte, 64> range{};
  CountingAllocator allocator(16, range.data());
  EXPECT_EQ(allocator.take<std::byte>(17), range.data());
  EXPECT_EQ(allocator.take<std::byte>(0), &range[32]);
  EXPECT_EQ(static_cast<void*>(allocator.take<float>(4)), &range[32]);
  EXPECT_EQ(allocator.used_bytes(), 48);
}

TEST(CountingAllocator, AsksItsSourceForEachArray) {
  std::vector<std::vector<std::byte>> buffers;
  CountingAllocator allocator(
      1, [&](std::int64_t /*offset*/, std::int64_t bytes) { return buffers.emplace_back(bytes).data(); });
  const void* first = allocator.take<float>(3);
  const void* second = allocator.take<char>(5);
  ASSERT_EQ(buffers.size(), 2);
  EXPECT_EQ(first, buffers[0].data());
  EXPECT_EQ(second, buffers[1].data());
  EXPECT_EQ(buffers[0].size(), 12);
  EXPECT_EQ(allocator.used_bytes(), 17);
}

}  // namespace
}  // namespace assay
