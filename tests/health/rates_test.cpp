// The rules on rates and bits, and their targets, on simulated fleets.
#include <array>
#include <cmath>

#include "health/check.hpp"
#include "tests/health/fleet.hpp"
#include "tests/support/expect.hpp"

namespace assay::health {
namespace {

using enum Verdict;

TEST(Rates, ASlowGpuIsNamedAndASlightlySlowOneWarnedOf) {
  Fleet fleet(2);
  EXPECT_EQ(fleet.findings(), "");
  fleet.measured[5].rate = 630;
  fleet.measured[6].rate = 700;
  EXPECT_EQ(fleet.findings(),
            "FAIL 5: 630 TFLOPS is 16% below its peers' median of 750\n"
            "WARN 6: 700 TFLOPS is 7% below its peers' median of 750\n");
  EXPECT_EQ(fleet.judged().figures[5].place, 8);
  fleet.limits.tolerance = fleet.limits.warn_tolerance = 0.2;
  EXPECT_EQ(fleet.findings(), "");
}

TEST(Rates, OfTwoGpusTheSlowOneIsBlamed) {
  Fleet fleet(1, kH100, 2);
  fleet.measured[0].rate = 650;
  EXPECT_EQ(fleet.findings(), "FAIL 0: 650 TFLOPS is 13% below its peers' median of 750\n");
}

TEST(Rates, AFleetThatIsSlowThroughoutFailsAtTheFloor) {
  Fleet fleet(2);
  fleet.slow_all_to(400);
  EXPECT_EQ(test::occurrences(fleet.findings(), "400 TFLOPS is below the floor"), 8);
  EXPECT_EQ(fleet.judged().figures[0].target.specification, 989);
  fleet.limits.least["gemm-fp16"] = 390;
  EXPECT_EQ(fleet.findings(), "");
}

TEST(Rates, AnUnknownModelIsJudgedByItsPeersOnlyAndSaysSo) {
  Fleet fleet(1, "NVIDIA Z9000");
  fleet.slow_all_to(10);
  fleet.measured[1].rate = 5;
  EXPECT_EQ(fleet.findings(), "FAIL 1: 5.00 TFLOPS is 50% below its peers' median of 10.0\n");
  EXPECT_TRUE(test::mentions(fleet.judged().figures[0].note, "judged by its peers only"));
}

TEST(Rates, OtherModelsAndSharedCardsAreNoPeers) {
  Fleet fleet(1);
  fleet.rank_facts[0].placement.device.name = "NVIDIA A100-SXM4-80GB";
  fleet.measured[0].hash = 7;
  fleet.measured[0].rate = fleet.measured[1].rate = 260;
  fleet.rank_facts[1].timed = false;
  EXPECT_EQ(fleet.findings(), "");
}

TEST(Rates, TheBaselineIsTheGpusOwnOrElseItsModels) {
  Fleet fleet(1);
  fleet.slow_all_to(700);
  fleet.limits.baseline = {{"gemm-fp16", kH100, "", "GPU-0", 800}, {"gemm-fp16", kH100, "", "GPU-1", 710}};
  EXPECT_EQ(fleet.findings(), "FAIL 0: 700 TFLOPS is below the floor of 720 (baseline 800)\n");
  EXPECT_EQ(fleet.judged().figures[3].baseline, 710);
}

TEST(Rates, ARateThatDependsOnTheCpuFailsOnlyByAGivenLimit) {
  Fleet fleet(1);
  fleet.measured[1].rate = 300;
  EXPECT_EQ(fleet.judged("kernel-to-host").verdict(), kFail);
  EXPECT_EQ(fleet.judged("latency-launch").verdict(), kWarn);
  fleet.limits.least["latency-launch"] = 400;
  EXPECT_EQ(fleet.judged("latency-launch").verdict(), kFail);
}

TEST(Rates, OneFastStepDoesNotHideAnInterruptedGpu) {
  Fleet fleet(1);
  fleet.measured[0].median_rate = 640;
  fleet.measured[1].median_rate = 370;
  EXPECT_EQ(fleet.findings(), "WARN 1: 750 TFLOPS is its best step, but the median is 370: something interrupts it\n");
}

TEST(Rates, ARateThatIsNoNumberFails) {
  Fleet fleet(1);
  fleet.measured[2].rate = kUnknown;
  EXPECT_EQ(fleet.findings(), "FAIL 2: nan TFLOPS is no rate\n");
}

TEST(Rates, NodesAreRankedAndTheSlowOneFails) {
  Fleet fleet(3);
  for (int rank = 0; rank < 12; ++rank) {
    fleet.measured[rank].leader = rank / 4 * 4;
    fleet.measured[rank].rate = std::array{100, 70, 104}[rank / 4];
  }
  const TestResult result = fleet.judged("lu-node");
  EXPECT_EQ(told(result.findings), "FAIL 4-7: 70.0 TFLOPS is 31% below its peers' median of 102\n");
  EXPECT_EQ(result.findings.at(0).part, Part::kNode);
  EXPECT_EQ(result.figures.at(0).place, 2);
}

TEST(Rates, DriftIsJudgedFromTheWarmStart) {
  const auto drift = [](const std::vector<double>& rates) {
    const Fleet fleet(1);
    TestResult result = fleet.judged();
    for (const double rate : rates) result.figures[0].timeline.add({0, rate});
    judge_drift(result.figures[0], result, {fleet.rank_facts, fleet.limits});
    return told(result.findings);
  };
  EXPECT_EQ(drift({800, 700, 700, 700, 690, 500}), "");
  EXPECT_EQ(drift({700, 700, 700, 650, 600, 595}), "FAIL 0: it slowed by 14%, from 700 to 600 TFLOPS\n");
}

TEST(Rates, AGpuThatLooksSlowOnlyAfterARetryIsRetriedToo) {
  Fleet fleet(1);
  for (RankFacts& each : fleet.rank_facts) each.pcie_gbs = 63;
  const auto measure = [&](const std::vector<int>* chosen) {
    constexpr std::array kTogether = {25, 25, 25, 35};
    constexpr std::array kAlone = {55, 55, 55, 54};
    std::vector<Measurement> measured = fleet.measured;
    for (int rank = 0; rank < 4; ++rank) {
      measured[rank].rate = chosen == nullptr ? kTogether[rank] : kAlone[rank];
      if (chosen != nullptr && *chosen != std::vector{rank}) measured[rank] = {};
    }
    return measured;
  };
  const TestResult result = measure_with_retries(row("host-to-device"), {fleet.rank_facts, fleet.limits}, 1, measure);
  EXPECT_EQ(told(result.findings), "");
  EXPECT_EQ(result.figures.at(3).value, 54);
}

TEST(Rates, GpusThatCopyAllAtOnceMeetOnlyTheUsersFloor) {
  Fleet fleet(1);
  fleet.slow_all_to(50);
  fleet.measured[1].rate = 20;
  const JudgingContext context{
      .rank_facts = fleet.rank_facts, .limits = fleet.limits, .sustained = true, .contended = true};
  TestResult result = judge(row("device-to-host"), fleet.measured, context);
  for (const double rate : {50, 50, 50, 20, 20, 20}) result.figures[0].timeline.add({0, rate});
  judge_drift(result.figures[0], result, context);
  EXPECT_EQ(told(result.findings), "");
  fleet.limits.least["device-to-host"] = 25;
  EXPECT_EQ(told(judge(row("device-to-host"), fleet.measured, context).findings),
            "FAIL 1: 20.0 GB/s is below the floor of 25.0\n");
}

TEST(Rates, AnLuOnSeveralGpusHasNoBuiltInFloor) {
  Fleet fleet(1, kH100, 8);
  fleet.slow_all_to(50);
  for (RankFacts& each : fleet.rank_facts) each.on_nvswitch = true;
  for (Measurement& each : fleet.measured) each.leader = 0;
  const TestResult result = fleet.judged("lu-node");
  EXPECT_EQ(told(result.findings), "");
  EXPECT_DOUBLE_EQ(result.figures.at(0).target.specification, 8 * 66.9);
}

TEST(Bits, AGpuThatIsConsistentlyWrongIsOutvoted) {
  Fleet fleet(1);
  fleet.measured[3].hash = 43;
  EXPECT_EQ(fleet.findings(), "FAIL 3: its bits differ from those on which 3 peers agree\n");
  fleet.measured[2].hash = 43;
  EXPECT_EQ(test::occurrences(fleet.findings(), "no majority"), 4);
}

TEST(Targets, TheAllReduceAcrossNodesFollowsAllPorts) {
  RankFacts node = Fleet(2, kH100, 8).rank_facts[0];
  const auto target = [&] { return row("all-reduce-all").target(node, 16, false); };
  EXPECT_TRUE(std::isnan(target().expected));
  node.gpus_on_bus = 8;
  node.pcie_gbs = 63;
  node.fastest_port_gbits = 400;
  node.all_ports_gbits = 3200;
  EXPECT_EQ(target().specification, 50);  // Without NVLink.
  node.nvlinks_active = 18;
  EXPECT_EQ(target().specification, 400);
  EXPECT_NEAR(target().expected, 193, 1);
  EXPECT_EQ(row("network").target(node, 1, true).expected, 25);
  node.nodes = 128;
  EXPECT_NEAR(target().expected, 159, 1);
  node.ranks_in_node = 2;
  EXPECT_EQ(target().specification, 100);
}

TEST(Targets, AGraceCopyAcrossTheSocketsIsBelowTheFloor) {
  Fleet tray(1, "NVIDIA GB200");
  tray.slow_all_to(330);
  EXPECT_EQ(told(tray.judged("host-to-device").findings), "");
  tray.slow_all_to(115);
  EXPECT_EQ(test::occurrences(told(tray.judged("host-to-device").findings), "below the floor"), 4);
}

TEST(Rates, ANodeThatIsSlowOrWrongThroughoutShowsOnceTheNodesAreMerged) {
  Fleet fleet(3);
  TestResult merged = fleet.judged();
  for (int rank = 4; rank < 8; ++rank) merged.figures[rank].value = 630;
  for (int rank = 8; rank < 12; ++rank) merged.figures[rank].hash = 43;
  judge_together(merged, {fleet.rank_facts, fleet.limits});
  EXPECT_EQ(merged.findings.size(), 8U);
  EXPECT_TRUE(test::mentions(told(merged.findings), "FAIL 4: 630 TFLOPS is 16% below its peers' median of 750"));
  EXPECT_TRUE(test::mentions(told(merged.findings), "FAIL 8: its bits differ from those on which 8 peers agree"));
}

}  // namespace
}  // namespace assay::health
