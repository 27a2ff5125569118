#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "dft/arena.hpp"
#include "dft/scf/diis.hpp"
#include "dft/scf/lbfgs.hpp"
#include "dft/scf/policy.hpp"
#include "dft/setup/grid_blocks.hpp"
#include "tests/support/support.hpp"

namespace assay::dft {
namespace {

std::vector<double> weights_for(const std::vector<std::vector<double>>& errors) {
  std::vector<std::vector<double>> overlaps;
  for (const auto& a : errors) {
    overlaps.emplace_back();
    for (const auto& b : errors) overlaps.back().push_back(std::inner_product(a.begin(), a.end(), b.begin(), 0.0));
  }
  return diis_weights(overlaps);
}

TEST(Diis, CancelsErrorsThatSurroundZero) {
  const std::vector<double> weights = weights_for({{1, 0}, {0, 2}, {-2, -2}});
  EXPECT_NEAR(weights[0], 0.5, 1e-14);
  EXPECT_NEAR(weights[1], 0.25, 1e-14);
  EXPECT_NEAR(weights[2], 0.25, 1e-14);
}

TEST(Diis, PassesOverDependentAndVanishingErrors) {
  EXPECT_EQ(weights_for({{1}, {3}, {7}}), (std::vector<double>{1.5, -0.5, 0}));
  EXPECT_EQ(weights_for({{0}, {0}}), (std::vector<double>{1, 0}));
}

ScfPolicy policy_before_a_full_cycle() {
  ScfPolicy policy({}, {.coarse_level = true});
  policy.advance({0, 0});
  EXPECT_EQ(policy.next(), Action::kCoarseCycle);
  policy.advance({1e-12, 0});
  EXPECT_EQ(policy.next(), Action::kFullCycle) << "a coarse cycle must never end the SCF";
  return policy;
}

TEST(ScfPolicy, EndsOnlyWhenAFullCyclePassesBothTests) {
  const auto after = [](double gradient, double change) {
    ScfPolicy policy = policy_before_a_full_cycle();
    policy.advance({gradient, change});
    return policy.next();
  };
  EXPECT_EQ(after(3e-5, -9e-10), Action::kFinish);
  EXPECT_EQ(after(3e-5, -2e-9), Action::kFullCycle);
  EXPECT_EQ(after(1e-3, 0), Action::kCalibrate);
  EXPECT_EQ(after(std::numeric_limits<double>::quiet_NaN(), 0), Action::kGiveUp);
}

TEST(ScfPolicy, DropsACoarseLevelThatDoesNotHelp) {
  ScfPolicy policy = policy_before_a_full_cycle();
  for (const double gradient : {1e-2, 1e-2, 1e-6, 9e-3, 1e-3}) policy.advance({gradient, 1});
  EXPECT_EQ(policy.next(), Action::kFullCycle);
}

TEST(ScfPolicy, AStalledMoleculeGetsStrongerMethodsAtTheFullLevel) {
  ScfPolicy policy({}, {.coarse_level = true});
  for (const chem::ScfMethod method : {chem::ScfMethod::kLevelShift, chem::ScfMethod::kDirectMinimisation}) {
    for (int cycle = 0; cycle < 30 && policy.method() != method; ++cycle) policy.advance({1, 1});
    ASSERT_EQ(policy.method(), method);
    EXPECT_EQ(policy.next(), Action::kFullCycle);
  }
}

TEST(Lbfgs, FollowsRosenbrocksValleyWithoutEverClimbing) {
  Lbfgs search;
  std::array<double, 2> base{};
  std::array<double, 2> trial = {-1.2, 1};
  double lowest = std::numeric_limits<double>::infinity();
  for (int step = 0; step < 100; ++step) {
    const auto [x, y] = trial;
    const double value = (1 - x) * (1 - x) + 100 * (y - x * x) * (y - x * x);
    const Lbfgs::Move move =
        search.next(value, {2 * (x - 1) - 400 * x * (y - x * x), 200 * (y - x * x)}, {100, 100}, 0);
    EXPECT_EQ(move.accepted, value <= lowest);
    lowest = std::min(lowest, value);
    if (move.accepted) base = trial;
    trial = {base[0] + move.step[0], base[1] + move.step[1]};
  }
  EXPECT_NEAR(base[0], 1, 1e-8);
}

TEST(Arena, KeepsToItsLimitAndJoinsFreedRanges) {
  Arena arena(test::cpu(), 4096);
  std::array<std::byte*, 4> ranges{};
  for (std::byte*& range : ranges) range = arena.take(1024);
  EXPECT_EQ(arena.take(256), nullptr);
  arena.give_back(ranges[0], 1024);
  arena.give_back(ranges[2], 1024);
  EXPECT_EQ(arena.take(2048), nullptr);
  arena.give_back(ranges[1], 1024);
  EXPECT_EQ(arena.take(3072), ranges[0]);
  EXPECT_EQ(arena.reserved_bytes(), 4096);
}

TEST(Arena, TradesEmptySlabsForALargerOne) {
  Arena arena(test::cpu(), 4096);
  arena.give_back(arena.take(256), 256);
  EXPECT_NE(arena.take(4096), nullptr);
}

TEST(Arena, LeavesOnTheDeviceWhatALibraryNeeds) {
  Arena arena(test::cpu(), 4096);
  std::byte* first = arena.take(1024);
  ASSERT_EQ(arena.reserved_bytes(), 4096);
  EXPECT_EQ(arena.take(1024, 2048), nullptr);
  arena.give_back(first, 1024);
  EXPECT_NE(arena.take(1024, 2048), nullptr);
  EXPECT_EQ(arena.reserved_bytes(), 2048);
}

TEST(GridBlocks, KeepEveryPointOnce) {
  const std::vector<chem::GridPoint> points = chem::atomic_grid(8, chem::grid_size(8, 2), true);
  double expected = 0;
  for (const chem::GridPoint& point : points)
    expected += point.weight * std::cos(point.offset_bohr[0] + 2 * point.offset_bohr[2]);
  double sum = 0;
  for (const auto& block : cut_into_blocks(points)) {
    for (int n = 0; n < kernels::dft::kBlockPoints; ++n)
      sum += block.weights[n] * std::cos(block.offsets[0][n] + 2 * block.offsets[2][n]);
  }
  EXPECT_NEAR(sum, expected, 1e-9);
}

}  // namespace
}  // namespace assay::dft
