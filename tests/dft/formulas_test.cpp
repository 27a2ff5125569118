#include <gtest/gtest.h>
#include <xc.h>

#include <algorithm>
#include <memory>
#include <random>

#include "chem/atomic_grid.hpp"
#include "kernels/math/boys.hpp"
#include "kernels/math/exact_sum.hpp"
#include "kernels/math/pbe.hpp"

namespace assay::kernels::dft {
namespace {

/// Simpson's rule.
double boys_by_quadrature(int n, double t) {
  constexpr int kSteps = 20000;
  double sum = 0;
  for (int k = 0; k <= kSteps; ++k) {
    const double x = static_cast<double>(k) / kSteps;
    sum += (k == 0 || k == kSteps ? 1 : 2 + 2 * (k % 2)) * std::pow(x, 2 * n) * std::exp(-t * x * x);
  }
  return sum / (3.0 * kSteps);
}

TEST(Boys, EqualsItsIntegralBetweenTheNodes) {
  const auto tables = std::make_unique<IntegralTables>();
  for (const int top : {0, 3, kMaxBoysOrder}) {
    for (const double t : {0.0, 1e-9, 0.03124, 0.7813, 5.4062, 19.97, far_field_start(top) - 1e-9}) {
      std::array<double, kMaxBoysOrder + 1> values{};
      boys(*tables, 0, top, t, values.data());
      for (const int n : {0, top}) EXPECT_NEAR(values[n] / boys_by_quadrature(n, t), 1, 3e-12) << n << " " << t;
    }
  }
}

TEST(Boys, MeetsThePointKernelWhereTheFarFieldStarts) {
  const auto tables = std::make_unique<IntegralTables>();
  for (int order = 0; order <= kMaxBoysOrder; ++order) {
    const double s = far_field_start(order) * (1 - 1e-12);
    double far = 0;
    double near = 0;
    point_kernel(order, 0, s, &far);
    gaussian_kernel(*tables, order, 0, s, 1, &far, &near);
    EXPECT_NEAR(near / far, 1, 1e-10) << order;
  }
}

TEST(Gaussian, EqualsTheLibrarysExponential) {
  for (int n = 0; n < 3000; ++n) EXPECT_NEAR(gaussian(0.37, 0.11 * n) / std::exp(-0.37 * (0.11 * n)), 1, 1e-13);
  EXPECT_LT(gaussian(1e6, 900), 1e-150);
}

TEST(Harmonics, AreOrthogonalWithRacahsNorm) {
  constexpr int kCount = (kMaxAuxiliaryL + 1) * (kMaxAuxiliaryL + 1);
  std::vector<double> products(kCount * kCount);
  const std::vector<chem::GridPoint> sphere = chem::atomic_grid(1, {1, 86}, false);
  double area = 0;
  for (const chem::GridPoint& point : sphere) {
    std::array<double, kCount> values{};
    for (int l = 0; l <= kMaxAuxiliaryL; ++l) {
      for (int n = kHarmonics.first[l]; n < kHarmonics.first[l + 1]; ++n) {
        const HarmonicTerm& term = kHarmonics.terms[n];
        double value =
            term.coefficient * std::sqrt((2 * l + 1) / std::pow(dot(point.offset_bohr, point.offset_bohr), l));
        for (int axis = 0; axis < 3; ++axis) value *= std::pow(point.offset_bohr[axis], term.powers[axis]);
        values[l * l + term.component] += value;
      }
    }
    for (int n = 0; n < kCount * kCount; ++n) products[n] += point.weight * values[n / kCount] * values[n % kCount];
    area += point.weight;
  }
  for (int n = 0; n < kCount * kCount; ++n)
    EXPECT_NEAR(products[n] / area, n / kCount == n % kCount ? 1 : 0, 1e-12) << n;
}

TEST(ExactSum, DoesNotDependOnTheOrder) {
  std::mt19937 random(1);
  std::vector<double> terms(1000);
  for (double& term : terms) term = std::normal_distribution<double>()(random);
  const auto total = [&] {
    double sum = 0;
    for (const double term : terms) add_exact<Resolution::kMatrix>(sum, term);
    return sum;
  };
  const double first = total();
  std::shuffle(terms.begin(), terms.end(), random);
  EXPECT_EQ(total(), first);
  EXPECT_NEAR(first, std::accumulate(terms.begin(), terms.end(), 0.0), 1e-11);
}

void expect_libxc(int id, Dual<2> (*ours)(const Dual<2>&, const Dual<2>&)) {
  xc_func_type functional;
  ASSERT_EQ(xc_func_init(&functional, id, XC_UNPOLARIZED), 0);
  for (const double density : {1e-10, 1e-6, 1e-3, 0.1, 1.0, 300.0, 3e4}) {
    for (const double reduced_gradient : {1e-3, 0.3, 1.0, 4.0, 50.0}) {
      const double sigma = std::pow(2 * reduced_gradient * fermi_wavenumber(density) * density, 2);
      double per_electron = 0;
      double by_density = 0;
      double by_sigma = 0;
      xc_gga_exc_vxc(&functional, 1, &density, &sigma, &per_electron, &by_density, &by_sigma);
      const Dual<2> energy = ours(Dual<2>::variable(density, 0), Dual<2>::variable(sigma, 1));
      // Per electron, on the scale of the exchange energy. libxc 5 takes log(1 + x), which loses digits in thin gas.
      const double tolerance = 1e-12 * std::cbrt(density) + 1e-14;
      EXPECT_NEAR(energy.value / density, per_electron, tolerance) << density << " " << reduced_gradient;
      EXPECT_NEAR(energy.slopes[0], by_density, tolerance) << density << " " << reduced_gradient;
      EXPECT_NEAR(energy.slopes[1] * sigma / density, by_sigma * sigma / density, tolerance)
          << density << " " << reduced_gradient;
    }
  }
  xc_func_end(&functional);
}

TEST(Pbe, ExchangeEqualsLibxcs) { expect_libxc(XC_GGA_X_PBE, pbe_exchange<Dual<2>>); }
TEST(Pbe, CorrelationEqualsLibxcs) { expect_libxc(XC_GGA_C_PBE, pbe_correlation<Dual<2>>); }

}  // namespace
}  // namespace assay::kernels::dft
