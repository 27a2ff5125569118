#include <gtest/gtest.h>

#include "device/buffer.hpp"
#include "kernels/api/error.hpp"
#include "tests/support/support.hpp"

namespace assay::device {
namespace {

TEST(CpuDevice, CopiesAPitchedBlock) {
  const auto stream = test::cpu().make_stream();
  const auto from = to_device(test::cpu(), *stream, std::vector<char>{1, 2, 3, 4, 5, 6});
  Buffer<char> to(test::cpu(), 5);
  stream->zero(to.data(), to.bytes());
  stream->copy_2d(to.data(), 2, from.data(), 3, 2, 2);
  EXPECT_EQ(to_host(*stream, to), (std::vector<char>{1, 2, 4, 5, 0}));
}

TEST(CpuDevice, RefusesMoreThanTheMachineHas) {
  EXPECT_THROW(Buffer<char>(test::cpu(), test::cpu().total_memory() + 1), OutOfMemory);
}

TEST(CpuDevice, DividesItsMemoryAmongRanks) {
  const auto device = open_cpu();
  device->share_among(4);
  EXPECT_GT(device->memory_share(), 0);
  EXPECT_LE(device->memory_share(), device->total_memory() / 4);
}

}  // namespace
}  // namespace assay::device
