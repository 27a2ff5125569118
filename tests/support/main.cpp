// The entry point of every test program, and the world and devices that its tests share.
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "tests/support/support.hpp"

namespace assay::test {
namespace {

constexpr int kSkipped = 77;

bool is_gpu_program() { return own_path().filename() == "test_gpu"; }

std::unique_ptr<cluster::World>& world_slot() {
  static std::unique_ptr<cluster::World> slot;
  return slot;
}

}  // namespace

cluster::World& world() {
  if (!world_slot()) {
    world_slot() = std::make_unique<cluster::World>();
    world_slot()->place(cluster::parse_device_choice(is_gpu_program() ? "cuda" : "cpu"));
  }
  return *world_slot();
}

bool is_relaunched() { return std::getenv("ASSAY_TEST_RANKS") != nullptr; }

Process relaunch(Launch launch) {
  const auto* test = testing::UnitTest::GetInstance()->current_test_info();
  launch.environment.emplace_back("ASSAY_TEST_RANKS=1");
  const std::string filter = std::string("--gtest_filter=") + test->test_suite_name() + "." + test->name();
  return {own_path(), {filter, "--gtest_brief=1", "--gtest_color=no"}, launch};
}

bool ran_on_ranks(const Launch& launch) {
  if (is_relaunched()) {
    world();
    return false;
  }
  const Outcome outcome = relaunch(launch).wait();
  EXPECT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
  EXPECT_NE(outcome.out.find("[  PASSED  ] 1 test"), std::string::npos) << "the ranks did not run the test";
  return true;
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
