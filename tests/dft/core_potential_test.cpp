#include <algorithm>

#include "kernels/math/bessel.hpp"
#include "tests/dft/core_potential_fixtures.hpp"

namespace assay::dft::core_test {
namespace {

TEST(CorePotential, MatrixAndGradientEqualPyscfs) { expect_pyscfs_integrals(test::cpu()); }

TEST(CorePotential, ResultsDoNotDependOnTheBatch) { expect_the_same_bits_in_any_batch(test::cpu()); }

TEST(CorePotential, TheGradientIsTheSlopeOfTheEnergy) {
  constexpr double kStep = 1e-4;
  const std::vector<Case> all = cases();
  const Case molecule = *std::ranges::find(all, "all_powers", &Case::name);
  const auto energy = [&](std::size_t coordinate, double shift) {
    Case moved = molecule;
    moved.positions[coordinate / 3][coordinate % 3] += shift;
    const auto matrix = integrate(test::cpu(), {moved}).front().matrix;
    double sum = 0;
    for (int i = 0; i < std::ssize(matrix); ++i) {
      for (int j = 0; j < std::ssize(matrix); ++j) sum += matrix[i][j] * density(i, j);
    }
    return sum;
  };
  const std::vector<double> gradient = integrate(test::cpu(), {molecule}).front().gradient;
  for (std::size_t n = 0; n < gradient.size(); ++n)
    EXPECT_NEAR(gradient[n], (energy(n, kStep) - energy(n, -kStep)) / (2 * kStep), 1e-7) << n;
}

TEST(CorePotential, AMoleculeWithoutOneTakesNoMemoryAndGetsNothing) {
  Case bromide;
  bromide.basis = "def2-svp";
  bromide.numbers = {1, 35};
  bromide.positions = {{0, 0, 0}, {0, 0, 2.7}};
  const Integrals found = integrate(test::cpu(), {bromide}).front();
  EXPECT_EQ(found.bytes, 0);
  EXPECT_EQ(found.gradient, std::vector<double>(6));
}

TEST(CorePotential, BesselFunctionsHoldOnBothSidesOfTheirSwitch) {
  for (const double z : {1e-3, 1.0, 17.9, 18.1, 300.0}) {
    std::array<double, 11> found{};
    kernels::dft::scaled_bessel(10, z, found);
    for (int n = 0; n <= 10; ++n) {
      const double expected =
          std::cyl_bessel_i(n + 0.5, z) * std::sqrt(std::numbers::pi / (2 * z)) * std::exp(-z) / std::pow(z, n);
      EXPECT_NEAR(found.at(n) / expected, 1, 1e-12) << n << " " << z;
    }
  }
}

}  // namespace
}  // namespace assay::dft::core_test
