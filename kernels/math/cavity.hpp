// The interactions of the Gaussian charges on a cavity: Lange and Herbert, J. Chem. Phys. 133, 244111. Each struct of
// items is the work of one thread. A struct of sums gives each point a Source, adds up the point's pairs with all
// Sources, and finishes the point with the totals. Its add<false>() has no branch, and says whether the pair
// was far enough for it; the few others go through add<true>().
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "kernels/api/dft_environment.hpp"
#include "kernels/math/boys.hpp"
#include "kernels/math/exact_sum.hpp"

namespace assay::kernels::dft {

/// g[n] = (-d/ds)^n of the energy of two Gaussians at the offset r, with s = r^2.
template <int kHighest>
struct GaussianPair {
  Point r;
  double g[kHighest + 1];

  ASSAY_INLINE GaussianPair(const IntegralTables& tables, const Point& a, const Point& b, double width)
      : r(difference(a, b)) {
    double far[kHighest + 1];
    point_kernel(0, kHighest, dot(r, r), far);
    gaussian_kernel(tables, 0, kHighest, dot(r, r), width, far, g);
  }
};

/// GaussianPair::g, if the pair is far apart or kNear, and otherwise zeros.
template <bool kNear, int kHighest, typename Real>
ASSAY_INLINE bool pair_kernel(const IntegralTables& tables, Real s, Real width, Real (&g)[kHighest + 1]) {
  if constexpr (kNear) {
    Real far[kHighest + 1];
    point_kernel(0, kHighest, s, far);
    gaussian_kernel(tables, 0, kHighest, s, width, far, g);
    return true;
  } else {
    const bool is_far = s >= far_field_start<Real>(kHighest) * width;
    const Real inverse = inverse_sqrt(s);
    g[0] = is_far ? inverse : 0;
    for (int n = 0; n < kHighest; ++n) g[n + 1] = g[n] * (g[0] * g[0] * (n + Real{0.5}));
    return is_far;
  }
}

/// How much of a point counts, at a distance d from a sphere's inner radius, in units of its switching width.
constexpr double switching_function(double d) {
  constexpr double kLeast = 1e-8;
  if (d < kLeast) return 0;
  return d >= 1 ? 1 : d * d * d * (10 + d * (6 * d - 15));
}

/// Writes the Sources of a struct of sums.
template <typename Pairs>
struct SourceItems {
  using Source = typename Pairs::Source;
  static_assert(sizeof(Source) <= Cavity::kSourceSize * sizeof(double));

  Pairs pairs;

  ASSAY_INLINE static Source* of(const Cavity& cavity) { return reinterpret_cast<Source*>(cavity.sources); }
  static constexpr int count(const auto& task) { return task.cavity.point_count; }
  ASSAY_INLINE void operator()(const auto& task, std::int64_t index) const {
    if (pairs.is_needed(task)) of(task.cavity)[index] = pairs.source(task, static_cast<int>(index));
  }
};

struct NuclearPotentialItems {
  const IntegralTables* tables;
  static constexpr int count(const NuclearPotential& task) { return task.cavity.point_count; }
  ASSAY_INLINE void operator()(const NuclearPotential& task, std::int64_t index) const {
    const SurfacePoint& point = task.cavity.points[index];
    double sum = 0;
    for (int atom = 0; atom < task.cavity.atom_count; ++atom) {
      const CavitySphere& sphere = task.cavity.spheres[atom];
      sum += sphere.nuclear_charge * GaussianPair<0>(*tables, point.position, sphere.centre, point.width).g[0];
    }
    task.out[index] = sum;
  }
};

struct VectorSumItems {
  static constexpr int count(const VectorSum& task) { return task.count; }
  ASSAY_INLINE void operator()(const VectorSum& task, std::int64_t index) const {
    double sum = 0;
    for (const Term& term : task.terms) sum += term.matrix == nullptr ? 0 : term.factor * term.matrix[index];
    task.out[index] = sum;
  }
};

struct CavityGradientSums {
  /// The derivatives by point i's position, and that by the logarithm of its switching function, to which A_i and
  /// 1 / S_ii are proportional.
  using Sums = std::array<double, 4>;

  struct alignas(16) Source {
    Point position;
    double width;
    Point normal;
    double solved;
    double response;
    double left;   ///< Times the weights of the double layer.
    double right;  ///< Times the area.
  };

  const IntegralTables* tables;

  static constexpr bool is_needed(const CavityGradient& /*task*/) { return true; }

  ASSAY_INLINE static Source source(const CavityGradient& task, int j) {
    const SurfacePoint& point = task.cavity.points[j];
    const double weight = task.layer_weight * task.cavity.layer_factor;
    return {point.position,
            point.width,
            point.normal,
            task.solved[j],
            task.response[j],
            weight == 0 ? 0 : weight * task.left[j],
            weight == 0 ? 0 : task.right[j] * point.area};
  }

  /// D_ij = 2 g_1 r . n_j, and D_ji = -2 g_1 r . n_i. A point adds nothing to itself.
  template <bool kNear>
  ASSAY_INLINE bool add(const Source& a, const Source& b, Sums& sums) const {
    const Point r = difference(a.position, b.position);
    double g[3];
    const bool added = pair_kernel<kNear, 2>(*tables, dot(r, r), a.width + b.width, g);
    const double of_ij = a.left * b.right;
    const double of_ji = -b.left * a.right;
    const double along_own = of_ji * dot(r, a.normal);
    const double slope =
        (a.solved * b.response + b.solved * a.response) * g[1] - 4 * g[2] * (of_ij * dot(r, b.normal) + along_own);
    for (int axis = 0; axis < 3; ++axis)
      sums[axis] += 2 * g[1] * (of_ij * b.normal[axis] + of_ji * a.normal[axis]) + slope * r[axis];
    sums[3] += 2 * g[1] * along_own;
    return added;
  }

  ASSAY_INLINE void finish(const CavityGradient& task, int index, const Sums& sums) const {
    const SurfacePoint& point = task.cavity.points[index];
    const Source self = source(task, index);
    double* moved = task.on_points + 3 * std::int64_t{index};
    Point own = {moved[0] + sums[0], moved[1] + sums[1], moved[2] + sums[2]};
    moved[0] = moved[1] = moved[2] = 0;
    const double by_log_switching = sums[3] + point.self_interaction * self.solved * self.response / 2 +
                                    self.left * point.self_double_layer * self.right;
    for (int atom = 0; atom < task.cavity.atom_count; ++atom) {
      if (atom == point.atom) continue;
      const CavitySphere& sphere = task.cavity.spheres[atom];
      const GaussianPair<1> pair(*tables, point.position, sphere.centre, point.width);
      const double slope = 2 * task.charges[index] * sphere.nuclear_charge * pair.g[1] +
                           by_log_switching * log_switching_slope(sphere, std::sqrt(dot(pair.r, pair.r)));
      for (int axis = 0; axis < 3; ++axis) {
        own[axis] += slope * pair.r[axis];
        add_exact<Resolution::kGradient>(task.gradient[3 * atom + axis], -slope * pair.r[axis]);
      }
    }
    for (int axis = 0; axis < 3; ++axis)
      add_exact<Resolution::kGradient>(task.gradient[3 * point.atom + axis], own[axis]);
  }

 private:
  /// (d ln h / dr) / r
  static ASSAY_INLINE double log_switching_slope(const CavitySphere& sphere, double r) {
    if (sphere.switching_width == 0) return 0;
    const double d = (r - sphere.inner_radius) / sphere.switching_width;
    return d >= 1 ? 0 : 30 * (1 - d) * (1 - d) / (d * (10 + d * (6 * d - 15)) * sphere.switching_width * r);
  }
};

}  // namespace assay::kernels::dft
