#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "tests/support/expect.hpp"
#include "tests/support/support.hpp"

namespace assay::cli {
namespace {

TEST(GpuRun, EveryWorkloadPassesOnTwoRanks) {
  const test::ScratchFolder folder;
  const std::string config = folder.write("small.ini", "[hpl]\nn = 2500\n[nccl]\nmaxbytes = 64K\n");
  const auto outcome =
      test::run_assay({"run", "--device", "cuda", "-o", folder / "out", "--config", config}, {.ranks = 2});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
  const auto result = test::read_json(folder / "out/result.json");
  EXPECT_EQ(result["status"], "passed");
  EXPECT_EQ(result["ranks"].at(1)["backend"], "cuda");
  EXPECT_NEAR(result["hpl"].at(0)["x_norm_inf"].get<double>(), 20.9469, 1e-4);
  EXPECT_EQ(result["nccl"].at(0)["wrong"], 0);
}

TEST(GpuRun, TwoNodesOnOneMachineShareACard) {
  const auto outcome = test::run_assay({"nccl", "all_reduce", "--device", "cuda:0", "-e", "1K"},
                                       {.ranks = 2, .environment = {"ASSAY_RANKS_PER_NODE=1"}});
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_TRUE(test::mentions(outcome.err, "several ranks share a GPU"));
}

}  // namespace
}  // namespace assay::cli
