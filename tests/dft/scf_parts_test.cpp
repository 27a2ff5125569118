#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "dft/arena.hpp"
#include "dft/scf/diis.hpp"
#include "dft/scf/policy.hpp"
#include "dft/scf/subspace.hpp"
#include "dft/scf/trust_region.hpp"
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

TEST(ScfPolicy, OnlyAPreciseCycleCanPass) {
  ScfPolicy policy({}, {.coarse_level = true});
  EXPECT_FALSE(policy.next_is_precise());
  for (const double gradient : {0.0, 1e-2}) policy.advance({gradient, 0});
  ASSERT_EQ(policy.next(), Action::kFullCycle);
  EXPECT_FALSE(policy.next_is_precise());
  policy.advance({1e-9, 0});
  ASSERT_EQ(policy.next(), Action::kFullCycle);
  EXPECT_TRUE(policy.next_is_precise());
  policy.advance({1e-9, 0});
  EXPECT_EQ(policy.next(), Action::kFinish);
}

TEST(ScfPolicy, TheToleranceOfABuildFollowsTheGradient) {
  ScfPolicy policy({}, {.coarse_level = true});
  for (const double gradient : {0.0, 0.5}) policy.advance({gradient, 0});
  EXPECT_EQ(policy.next_tolerance(), 0.5 / 100);
  for (const Action next : {Action::kFullCycle, Action::kCalibrate}) {
    policy.advance({1e-2, 0});
    ASSERT_EQ(policy.next(), next);
    EXPECT_EQ(policy.next_tolerance(), policy.gradient_tolerance());
  }
  for (const double gradient : {0.0, 1e-6}) policy.advance({gradient, 0});
  EXPECT_EQ(policy.next_tolerance(), 0);
}

TEST(ScfPolicy, TheLastMatrixIsPreciseWhereAHessianMayFollow) {
  ScfPolicy policy = policy_before_a_full_cycle();
  EXPECT_EQ(policy.next_matrix_tolerance(), policy.gradient_tolerance() / 2);
  policy.require_precise_matrix();
  EXPECT_EQ(policy.next_matrix_tolerance(), 0);

  ScfPolicy stalling({}, {.coarse_level = true});
  double last_tolerance = 1;
  while (stalling.method() == chem::ScfMethod::kDiis) {
    last_tolerance = stalling.next_matrix_tolerance();
    stalling.advance({1, 1});
  }
  EXPECT_EQ(last_tolerance, 0);
  EXPECT_EQ(stalling.next_matrix_tolerance(), 0);
}

TEST(ScfPolicy, OnlyACycleSoonAfterANearMissIsNearIt) {
  const auto is_near = [](double missed_gradient, std::initializer_list<double> coarse_gradients) {
    ScfPolicy policy = policy_before_a_full_cycle();
    EXPECT_FALSE(policy.next_is_near_last());
    for (const double gradient : {missed_gradient, 0.0}) policy.advance({gradient, 0});
    for (const double gradient : coarse_gradients) policy.advance({gradient, 0});
    EXPECT_EQ(policy.next(), Action::kFullCycle);
    return policy.next_is_near_last();
  };
  EXPECT_TRUE(is_near(1e-4, {4e-5, 1e-5}));
  EXPECT_FALSE(is_near(1e-4, {6e-5, 4e-5, 1e-5}));
  EXPECT_FALSE(is_near(1e-3, {1e-5}));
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

TEST(ScfPolicy, SkipsTheLevelShiftNearConvergenceAndAfterARunaway) {
  for (const double gradient : {1e-3, 20.0}) {
    ScfPolicy policy({}, {});
    while (policy.method() == chem::ScfMethod::kDiis) policy.advance({gradient, 1});
    EXPECT_EQ(policy.method(), chem::ScfMethod::kDirectMinimisation);
    EXPECT_EQ(policy.diis().back_to_start, gradient > 1);
  }
}

TEST(ScfPolicy, ARejectedStepFromASaddlePointDoesNotPass) {
  ScfPolicy policy({}, {});
  policy.descend();
  policy.advance({1e-9, 0, /*rejected=*/true});
  EXPECT_EQ(policy.next(), Action::kFullCycle);
}

TEST(ScfPolicy, AConvergedStartPassesByItsGradientInItsFirstCycle) {
  for (const double gradient : {3e-5, 4e-5}) {
    ScfPolicy policy({}, {.coarse_level = true, .incomplete_builds = true});
    policy.start_from_converged_state();
    policy.advance({gradient, std::numeric_limits<double>::infinity()});
    EXPECT_EQ(policy.next(), gradient < policy.gradient_tolerance() ? Action::kFinish : Action::kFullCycle);
  }
}

Subspace diagonal_model(const Reals& gradient, const Reals& curvatures) {
  Subspace model;
  for (std::size_t n = 0; n < gradient.size(); ++n) {
    Reals column(n + 1);
    column.back() = curvatures[n];
    model.extend(gradient[n], column);
  }
  return model;
}

TEST(Subspace, TakesNewtonsStepOrTheBestOneOnTheSphere) {
  const Subspace model = diagonal_model({2, -4}, {1, 4});
  EXPECT_NEAR(model.step_within(10).vector[0], -2, 1e-14);
  EXPECT_NEAR(model.step_within(10).change, -4, 1e-14);
  const Subspace::Step bounded = model.step_within(1);
  EXPECT_NEAR(bounded.length, 1, 1e-10);
  EXPECT_NEAR((4 + bounded.shift) * bounded.vector[1], 4, 1e-10);
}

TEST(Subspace, LeavesASaddlePointAlongTheLowestRoot) {
  const Subspace::Step step = diagonal_model({0, 0}, {2, -1}).step_within(0.5);
  EXPECT_NEAR(std::fabs(step.vector[1]), 0.5, 1e-10);
  EXPECT_NEAR(step.change, -0.125, 1e-10);
}

TEST(Subspace, ShrinksWithoutLosingItsStep) {
  Subspace model = diagonal_model({1, 2, 3, 4}, {1, 5, 2, 9});
  Subspace::Step before = model.step_within(10);
  model.shrink(std::array{&before.vector});
  const Subspace::Step after = model.step_within(10);
  ASSERT_EQ(model.size(), 3);
  EXPECT_NEAR(after.change, before.change, 1e-13);
  EXPECT_NEAR(after.vector[2], before.vector[2], 1e-13);
}

TEST(TrustRegion, JudgesAStepOutOfAValleyTogetherWithTheWayBack) {
  const TrustRegion::Result uphill = {-1, 1e-4, -1e-4, 0.6, 1e-3, 0.05};
  TrustRegion trust(kernels::dft::Level::kFull);
  const double radius = trust.radius();
  EXPECT_TRUE(trust.judge(uphill));
  EXPECT_TRUE(trust.judge({-1, -2e-4, -2e-4, 0.01, 0.05, 1e-3}));
  EXPECT_GT(trust.radius(), radius);
  EXPECT_TRUE(trust.judge(uphill));
  EXPECT_FALSE(trust.judge(uphill)) << "the energy must not rise twice running";
  EXPECT_LT(trust.radius(), radius);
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
