#include "chem/atomic_grid.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "kernels/api/error.hpp"

namespace assay::chem {
namespace {

TEST(AtomicGrid, LevelThreeHasPyscfsPointCounts) {
  EXPECT_EQ(atomic_grid(1, grid_size(1, 3), true).size(), 9808);
  EXPECT_EQ(atomic_grid(6, grid_size(6, 3), true).size(), 14118);
  EXPECT_EQ(atomic_grid(8, grid_size(8, 3), true).size(), 14082);
  EXPECT_EQ(atomic_grid(17, grid_size(17, 3), false).size(), 80 * 434);
  EXPECT_EQ(atomic_grid(79, grid_size(79, 3), false).size(), 100 * 434);
}

// The mean of (n . r)^k over the unit sphere is 1 / (k + 1) for even k and any direction n.
TEST(AtomicGrid, EveryAngularRuleIsExactToItsDegree) {
  for (const auto& [points, degree] : std::vector<std::pair<int, int>>{{38, 9},
                                                                       {50, 11},
                                                                       {74, 13},
                                                                       {86, 15},
                                                                       {110, 17},
                                                                       {146, 19},
                                                                       {170, 21},
                                                                       {194, 23},
                                                                       {230, 25},
                                                                       {266, 27},
                                                                       {302, 29},
                                                                       {350, 31},
                                                                       {434, 35},
                                                                       {590, 41},
                                                                       {770, 47},
                                                                       {974, 53},
                                                                       {1202, 59},
                                                                       {1454, 65}}) {
    const std::vector<GridPoint> sphere = atomic_grid(1, {1, points}, false);
    ASSERT_EQ(sphere.size(), points);
    double total = 0;
    double moment = 0;
    for (const auto& [x, weight] : sphere) {
      total += weight;
      moment += weight * std::pow((2 * x[0] + 3 * x[1] + 6 * x[2]) / 7 / std::hypot(x[0], x[1], x[2]), degree - 1);
    }
    EXPECT_NEAR(moment / total, 1.0 / degree, 1e-13) << points;
  }
}

TEST(AtomicGrid, IntegratesAGaussianForEveryElement) {
  for (int z = 1; z <= 86; ++z) {
    double integral = 0;
    for (const auto& [x, weight] : atomic_grid(z, grid_size(z, 3), true))
      integral += weight * std::exp(-x[0] * x[0] - x[1] * x[1] - x[2] * x[2]);
    EXPECT_NEAR(integral, std::pow(std::numbers::pi, 1.5), 1e-9) << z;
  }
}

TEST(AtomicGrid, RefusesWhatIsNotTabulated) {
  EXPECT_THROW(grid_size(1, 10), InputError);
  EXPECT_THROW(grid_size(87, 3), InputError);
  EXPECT_THROW(atomic_grid(1, {50, 300}, true), InputError);
}

}  // namespace
}  // namespace assay::chem
