// The part of the test support that needs MPI.
#include <gtest/gtest.h>

#include "tests/support/support.hpp"

namespace assay::test {

cluster::World& world() {
  if (!world_slot()) {
    world_slot() = std::make_shared<cluster::World>();
    world_slot()->place(cluster::parse_device_choice(is_gpu_program() ? "cuda" : "cpu"));
  }
  return *world_slot();
}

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

}  // namespace assay::test
