// The rules on the numbers of GPUs, links and ports, on simulated fleets.
#include "health/check.hpp"
#include "tests/health/fleet.hpp"
#include "tests/support/expect.hpp"

namespace assay::health {
namespace {

using enum Verdict;

TEST(Counts, ANodeThatLacksAGpuFails) {
  Fleet fleet(2);
  EXPECT_EQ(fleet.counts(), "");
  fleet.limits.expected_gpus = 8;
  EXPECT_EQ(test::occurrences(fleet.counts(), "it has 4 GPUs, where --expect-gpus is 8"), 2);
  fleet.limits.expected_gpus = 0;
  fleet.rank_facts.pop_back();
  EXPECT_EQ(fleet.counts(), "WARN 4-6: only 3 of its 4 GPUs had a rank and were tested\n");
  for (int rank = 4; rank < 7; ++rank) fleet.rank_facts[rank].placement.visible_gpus = 3;
  EXPECT_EQ(fleet.counts(), "FAIL 4-6: it has 3 GPUs, where its peers have 4\n");
}

TEST(Counts, RanksMayShareACardOnlyWhenAsked) {
  Fleet fleet(1, kH100, 2);
  fleet.rank_facts[1].placement.device = fleet.rank_facts[0].placement.device;
  for (RankFacts& each : fleet.rank_facts) each.placement.visible_gpus = 1;
  EXPECT_TRUE(test::mentions(fleet.counts(), "FAIL 0-1: ranks 0-1 share one GPU"));
  EXPECT_EQ(fleet.counts("0,0"), "");
  fleet.limits.share_gpus = true;
  EXPECT_EQ(fleet.counts(), "");
}

TEST(Counts, RanksThatLandOnOneMigSliceDoNotFailTheNode) {
  Fleet fleet(1, kH100 + " MIG 1g.10gb", 2);
  fleet.rank_facts[1].placement.device = fleet.rank_facts[0].placement.device;
  for (RankFacts& each : fleet.rank_facts) each.placement.visible_gpus = 1;
  EXPECT_EQ(fleet.counts(), "WARN 0-1: ranks 0-1 share one MIG slice; give each its own in CUDA_VISIBLE_DEVICES\n");
}

TEST(Wiring, AGpuThatIsCutOffFromItsBoardFails) {
  Fleet board(1, kH100, 2);
  Fleet bridged(1, "NVIDIA H100 PCIe", 2);
  board.rank_facts[1].nvlinks_active = bridged.rank_facts[1].nvlinks_active = 18;
  EXPECT_EQ(told(judge_wiring(board.rank_facts, {})), "FAIL 0: 0 NVLinks are active, where its peers have 18\n");
  EXPECT_EQ(judge_wiring(bridged.rank_facts, {}).at(0).verdict, kWarn);
}

TEST(Wiring, ASlowPairFailsOnlyWhereAllPairsAreWiredAlike) {
  RankFacts gpu;
  sweep::Finding slow;
  sweep::Finding distant;
  sweep::Finding wrong;
  distant.between_nodes = wrong.corrupts = true;
  EXPECT_EQ(judge_link_finding(slow, gpu), kWarn);
  EXPECT_EQ(judge_link_finding(distant, gpu), kFail);
  EXPECT_EQ(judge_link_finding(wrong, gpu), kFail);
  gpu.on_nvswitch = true;
  EXPECT_EQ(judge_link_finding(slow, gpu), kFail);
}

TEST(Wiring, ABadSwitchFailsTheRunButNotTheNodesBelowIt) {
  const Fleet fleet(2);
  Report report{.rank_facts = fleet.rank_facts, .results = {fleet.judged()}, .readings = {}, .finished = true};
  report.results[0].findings.push_back({kFail, Part::kCluster, {4, 5, 6, 7}, "leaf s1 is slow"});
  EXPECT_EQ(Verdicts(report).overall, kFail);
  EXPECT_EQ(Verdicts(report).nodes, (std::vector{kPass, kWarn}));
}

TEST(Wiring, NodesMayDifferInTheirPortsOnceEnoughAreNamed) {
  Fleet fleet(2, kH100, 1);
  for (RankFacts& each : fleet.rank_facts) each.fastest_port_gbits = 400;
  fleet.rank_facts[0].all_ports_gbits = 1600;
  fleet.rank_facts[1].all_ports_gbits = 3200;
  EXPECT_EQ(told(judge_wiring(fleet.rank_facts, fleet.limits)),
            "FAIL 0: its active ports carry 1600 Gb/s, and its peers' 3200\n");
  fleet.limits.expected_ports = 4;
  EXPECT_EQ(told(judge_wiring(fleet.rank_facts, fleet.limits)), "");
}

}  // namespace
}  // namespace assay::health
