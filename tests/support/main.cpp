// The entry point of every test program, and the devices that its tests share.
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "tests/support/support.hpp"

namespace assay::test {
namespace {

constexpr int kSkipped = 77;

}  // namespace

bool is_gpu_program() { return own_path().filename() == "test_gpu"; }

bool is_relaunched() { return std::getenv("ASSAY_TEST_RANKS") != nullptr; }

std::shared_ptr<cluster::World>& world_slot() {
  static std::shared_ptr<cluster::World> slot;
  return slot;
}

device::Device& cpu() {
  static const auto device = device::open_cpu();
  return *device;
}

device::Device& gpu() {
  static const auto device = device::open_cuda(0);
  return *device;
}

}  // namespace assay::test

int main(int argc, char** argv) {
  using namespace assay;
  testing::InitGoogleTest(&argc, argv);
  if (test::is_gpu_program()) {
    if (const auto cuda = device::probe_cuda(); cuda.devices == 0) {
      std::cout << "Skipped: " << cuda.why_none << '\n';
      return test::kSkipped;
    }
  }
  const int status = RUN_ALL_TESTS();
  // A rank that left its test early must not wait for ranks that are still inside it.
  if (status != 0 && test::is_relaunched()) std::_Exit(status);
  test::world_slot().reset();
  return status;
}
