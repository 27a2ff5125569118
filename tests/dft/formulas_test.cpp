#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

#include "chem/atomic_grid.hpp"
#include "kernels/math/becke.hpp"
#include "kernels/math/boys.hpp"
#include "kernels/math/exact_sum.hpp"
#include "kernels/math/purification.hpp"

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

TEST(Boys, IsGoodToSinglePrecisionInFloats) {
  const auto tables = std::make_unique<IntegralTables>();
  for (const int top : {0, 3, kMaxBoysOrder}) {
    for (const float t : {0.0F, 0.03124F, 0.7813F, 5.4062F, static_cast<float>(far_field_start<float>(top)) - 1e-3F}) {
      std::array<float, kMaxBoysOrder + 1> values{};
      boys(*tables, 0, top, t, values.data());
      for (const int n : {0, top}) EXPECT_NEAR(values[n] / boys_by_quadrature(n, t), 1, 1e-6) << n << " " << t;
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

TEST(Becke, TheShortFormulaGivesTheSameStep) {
  for (const double adjustment : {-0.5, 0.0, 0.3}) {
    for (int n = -20; n <= 20; ++n)
      EXPECT_NEAR(cell_value(n / 20.0, adjustment), cell_step(n / 20.0, adjustment).value, 1e-15);
  }
}

struct Purified {
  int steps = 0;
  std::optional<std::vector<double>> occupations;
  std::optional<std::array<double, 2>> gap;
};

/// A diagonal matrix, of which the four lowest elements are to be occupied.
Purified purify_diagonal(const std::array<double, 2>& gap_range) {
  std::vector<double> x = {-19, -10, -1, -0.25, -0.1, 0.3, 1, 4};
  Purified purified;
  const Purification task = {.goal = Purification::Goal::kLowestEigenvectors,
                             .matrix = {},
                             .scratch = nullptr,
                             .progress = nullptr,
                             .rank = 8,
                             .count = 4,
                             .gap_range = gap_range,
                             .found_gap = &purified.gap};
  const SpectrumMap map(-30, 10);
  for (double& value : x) value = map.scale * value + map.shift;
  PurificationLog log = {.map = map};
  for (PurificationState state = map.start(task);; ++purified.steps) {
    const double trace = std::accumulate(x.begin(), x.end(), 0.0);
    const double square_trace = std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
    const PurificationStep next = next_step(task, state, purified.steps, trace, square_trace);
    log.record(purified.steps, trace, square_trace);
    state = next.next;
    log.phase = state.phase;
    if (!next.needed()) break;
    for (double& value : x) value = (next.square * value + next.linear) * value + next.constant;
  }
  if (log.conclude(task)) purified.occupations = x;
  return purified;
}

TEST(Purification, ARangeForTheGapSavesSteps) {
  const Purified plain = purify_diagonal({-Purification::kAnywhere, Purification::kAnywhere});
  const Purified folded = purify_diagonal({-0.6, 0.2});
  EXPECT_TRUE(plain.occupations && folded.occupations);
  EXPECT_LT(folded.steps, plain.steps - 5);
}

TEST(Purification, FindsTheGapForTheNextTime) {
  const Purified first = purify_diagonal({-0.6, 0.2});
  const std::array<double, 2> gap = first.gap.value_or(std::array<double, 2>{});
  EXPECT_NEAR(gap[0], -0.245, 0.005 + 1e-6);
  EXPECT_NEAR(gap[1], -0.105, 0.005 + 1e-6);
  const Purified second = purify_diagonal(gap);
  EXPECT_TRUE(second.occupations);
  EXPECT_LE(second.steps, first.steps - 4);
}

TEST(Purification, AnyRangeGivesTheLowestOrbitalsOrNone) {
  int failures = 0;
  for (int n = 0; n < 2000; ++n) {
    const double low = -21 + 0.013 * n;
    const Purified purified = purify_diagonal({low, low + 0.05 + 0.3 * (n % 7)});
    failures += purified.occupations ? 0 : 1;
    for (std::size_t i = 0; purified.occupations && i < purified.occupations->size(); ++i)
      ASSERT_NEAR((*purified.occupations)[i], i < 4 ? 1 : 0, 1e-12) << low;
  }
  EXPECT_GT(failures, 1000);
  EXPECT_LT(failures, 1960);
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

}  // namespace
}  // namespace assay::kernels::dft
