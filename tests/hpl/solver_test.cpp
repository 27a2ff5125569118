#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "tests/hpl/solver_cases.hpp"

namespace assay::hpl {
namespace {

using test::expect_solves_1000;

TEST(Solver, MatchesNetlibAtAnyBlockSize) {
  Solver solver(test::world());
  for (const int nb : {1, 37, 128, 600, 1000, 4096}) expect_solves_1000(solver, {.nb = nb});
}

TEST(Solver, MatchesNetlibOnEveryGridWhereverThePanelIsFactored) {
  if (test::ran_on_ranks({.ranks = 6})) return;
  Solver solver(test::world());
  for (const GridShape grid : {GridShape{2, 3}, {3, 2, RankOrder::kRowMajor}, {5, 1}, {1, 4}}) {
    for (const int gathered : {0, 500, 1000}) {
      expect_solves_1000(solver, {.nb = 70, .grid = grid, .max_gathered_rows = gathered});
    }
    expect_solves_1000(solver, {.nb = 70, .grid = grid, .precision = Precision::kMixed});
  }
}

TEST(Solver, SolvesSystemsThatLeaveRanksWithNothing) {
  if (test::ran_on_ranks({.ranks = 6})) return;
  Solver solver(test::world());
  for (const int n : {1, 2, 4, 5, 8, 13}) {
    for (const int gathered : {0, 100}) {
      EXPECT_TRUE(solver.solve({.n = n, .nb = 4, .grid = {3, 2}, .max_gathered_rows = gathered}).passed) << n;
    }
    EXPECT_TRUE(solver.solve({.n = n, .nb = 4, .grid = {3, 2}, .precision = Precision::kMixed}).passed) << n;
  }
}

TEST(Solver, MixedPrecisionNeedsItsRefinement) {
  Solver solver(test::world());
  Problem problem{.n = 1000, .nb = 64, .precision = Precision::kMixed};
  const int iterations = expect_solves_1000(solver, problem).iterations;
  EXPECT_LE(iterations, 5);
  problem.max_iterations = iterations - 1;
  EXPECT_FALSE(solver.solve(problem).passed);
}

TEST(Solver, ProgressRisesTowardsOne) {
  std::vector<double> fractions;
  Solver(test::world()).solve({.n = 200, .nb = 10}, [&](Progress progress) { fractions.push_back(progress.fraction); });
  ASSERT_FALSE(fractions.empty());
  EXPECT_TRUE(std::ranges::is_sorted(fractions));
  EXPECT_NEAR(fractions.front(), 1 - (0.95 * 0.95 * 0.95), 1e-12);
  EXPECT_NEAR(fractions.back(), 1, 0.01);
}

}  // namespace
}  // namespace assay::hpl
