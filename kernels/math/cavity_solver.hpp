// The equations of a cavity, by Orthomin: Vinsome's iteration, which minimises the residual along one new direction at
// a time and keeps the last few orthogonal. For the symmetric S one is enough. No matrix is stored.
//
// A round begins with the true residual, and takes its further products in single precision. These gain five digits at
// most, so a tight tolerance may take another round, and a loose one may need no doubles at all.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "kernels/math/cavity.hpp"

namespace assay::kernels::dft {

inline constexpr int kMostCavityIterations = 500;  ///< Of a round.
inline constexpr int kMostCavityRounds = 8;

/// The rounding of positions to floats grows with the extent.
constexpr double gain_of_a_round(const Cavity& cavity) { return std::max(1e-5, 3e-7 * cavity.extent); }

/// Ordered, so that the least among several tells what to do next.
enum class CavityProgress : std::uint8_t { kIterating, kNeedsARound, kEnded };

struct CavityStep {
  int round;
  int iteration;
};

struct CavityState {
  double goal;  ///< For the square of the residual in this round.
  CavityProgress progress;
  CavityProgress after_round;
};

/// One right-hand side of a CavitySolve, in its scratch.
struct CavitySide {
  ASSAY_INLINE CavitySide(const CavitySolve& task, int side)
      : count(task.cavity.point_count),
        b(task.b + std::int64_t{side} * count),
        x(task.x + std::int64_t{side} * count),
        state(reinterpret_cast<CavityState*>(task.scratch + side * CavitySolve::scratch_size(count) / 2)),
        residual(task.residual + std::int64_t{side} * count),
        trial(reinterpret_cast<double*>(state + 1)),
        product(trial + count) {}

  [[nodiscard]] ASSAY_INLINE bool takes(CavityStep step) const {
    if (step.iteration > 0) return state->progress == CavityProgress::kIterating;
    return step.round == 0 || state->progress == CavityProgress::kNeedsARound;
  }

  /// A kept direction, which its product with the matrix follows.
  [[nodiscard]] ASSAY_INLINE double* direction(int n) const { return product + std::int64_t{1 + 2 * n} * count; }

  int count;
  const double* b;
  double* x;
  CavityState* state;
  double* residual;
  double* trial;    ///< The preconditioned residual.
  double* product;  ///< Of the matrix with that, or at first with x.
};

/// The product that an iteration needs, as sums over pairs of points.
template <CavityMatrix kMatrix, typename Real>
struct CavityProductSums {
  static constexpr bool kSymmetric = kMatrix == CavityMatrix::kInteraction;
  static constexpr int kOrder = kSymmetric ? 0 : 1;

  struct alignas(16) Source {
    Vector<Real> position;
    Real width;
    Vector<Real> carried;
  };
  using Sums = Vector<Real>;

  const IntegralTables* tables;
  CavityStep step;

  [[nodiscard]] ASSAY_INLINE bool is_needed(const CavitySolve& task) const {
    const bool in_doubles =
        step.iteration == 0 && (task.precise_residual || task.tolerance < 4 * gain_of_a_round(task.cavity));
    if (in_doubles != std::is_same_v<Real, double>) return false;
    return CavitySide(task, 0).takes(step) || CavitySide(task, task.sides - 1).takes(step);
  }

  [[nodiscard]] ASSAY_INLINE Source source(const CavitySolve& task, int j) const {
    const SurfacePoint& point = task.cavity.points[j];
    const double x = factor(task, 0, j);
    const double scale = -2 * task.cavity.layer_factor * point.area * x;
    const Point carried = kMatrix == CavityMatrix::kDoubleLayer
                              ? Point{scale * point.normal[0], scale * point.normal[1], scale * point.normal[2]}
                              : Point{x, factor(task, task.sides - 1, j), 0};
    return {rounded_to<Real>(difference(point.position, task.cavity.spheres->centre)), static_cast<Real>(point.width),
            rounded_to<Real>(carried)};
  }

  template <bool kNear>
  ASSAY_INLINE bool add(const Source& own, const Source& other, Sums& sums) const {
    const Vector<Real> r = difference(own.position, other.position);
    Real kernel[kOrder + 1];
    const bool added = pair_kernel<kNear, kOrder>(*tables, dot(r, r), own.width + other.width, kernel);
    const Real g = kernel[kOrder];
    if constexpr (kSymmetric) {
      for (int side = 0; side < 2; ++side) sums[side] += g * other.carried[side];
    } else if constexpr (kMatrix == CavityMatrix::kDoubleLayer) {
      sums[0] += g * dot(r, other.carried);
    } else {
      for (int axis = 0; axis < 3; ++axis) sums[axis] += g * other.carried[0] * r[axis];
    }
    return added;
  }

  /// The sums include the point itself as if it were any other, which is 0 for the double layer.
  ASSAY_INLINE void finish(const CavitySolve& task, int i, const Sums& sums) const {
    const SurfacePoint& point = task.cavity.points[i];
    if constexpr (kSymmetric) {
      Real counted[1];
      pair_kernel<true, 0>(*tables, Real{0}, static_cast<Real>(2 * point.width), counted);
      for (int side = 0; side < task.sides; ++side)
        CavitySide(task, side).product[i] =
            (side == 0 ? sums[0] : sums[1]) + (point.self_interaction - counted[0]) * factor(task, side, i);
    } else {
      const double layer = task.cavity.layer_factor * point.area;
      const double others =
          kMatrix == CavityMatrix::kDoubleLayer ? sums[0] : 2 * layer * dot(sums, rounded_to<Real>(point.normal));
      CavitySide(task, 0).product[i] = others + (1 - layer * point.self_double_layer) * factor(task, 0, i);
    }
  }

 private:
  [[nodiscard]] ASSAY_INLINE double factor(const CavitySolve& task, int side, int point) const {
    const CavitySide own(task, side);
    return (step.iteration == 0 ? own.x : own.trial)[point];
  }
};

/// Follows the product, and says how far the side is. Member `team.lane` has every Team::kSize-th point, and
/// team.sum() gives each the total.
template <typename Team>
ASSAY_INLINE CavityProgress iterate_cavity(const CavitySolve& task, CavityMatrix matrix, int side, CavityStep step,
                                           const Team& team) {
  const CavitySide own(task, side);
  CavityState state = *own.state;
  if (!own.takes(step)) return state.progress;
  const int iteration = step.iteration;
  const bool symmetric = matrix == CavityMatrix::kInteraction;
  const auto weight = [&](int i) { return symmetric ? 1 / task.cavity.points[i].self_interaction : 1; };
  const auto for_each = [&](const auto& visit) {
    for (int i = team.lane; i < own.count; i += Team::kSize) visit(i);
  };
  const auto inner = [&](const double* a, const double* b) {
    double sum = 0;
    for_each([&](int i) { sum += a[i] * b[i] * weight(i); });
    return team.sum(sum);
  };

  if (iteration == 0) {
    for_each([&](int i) { own.residual[i] = own.b[i] - own.product[i]; });
  } else {
    const int kept = symmetric ? 1 : CavitySolve::kKeptDirections;
    for (int n = 0; n < kept && n < iteration - 1; ++n) {
      const double* earlier = own.direction(n);
      const double overlap = inner(own.product, earlier + own.count);
      for_each([&](int i) {
        own.trial[i] -= overlap * earlier[i];
        own.product[i] -= overlap * earlier[own.count + i];
      });
    }
    const double scale = 1 / std::sqrt(inner(own.product, own.product));
    const double length = scale * scale * inner(own.residual, own.product);
    double* newest = own.direction((iteration - 1) % kept);
    for_each([&](int i) {
      newest[i] = scale * own.trial[i];
      newest[own.count + i] = scale * own.product[i];
      own.x[i] += length * own.trial[i];
      own.residual[i] -= length * own.product[i];
    });
  }
  for_each([&](int i) { own.trial[i] = own.residual[i] * weight(i); });

  const double square = inner(own.residual, own.residual);
  if (iteration == 0) {
    const double wanted = task.tolerance * task.tolerance * inner(own.b, own.b);
    state.goal = std::fmax(wanted, gain_of_a_round(task.cavity) * gain_of_a_round(task.cavity) * square);
    state.after_round = state.goal > wanted ? CavityProgress::kNeedsARound : CavityProgress::kEnded;
  }
  state.progress = square <= state.goal ? state.after_round : CavityProgress::kIterating;
  const bool exhausted = state.progress == CavityProgress::kIterating ? iteration == kMostCavityIterations
                                                                      : step.round == kMostCavityRounds;
  if (!std::isfinite(square) || (exhausted && state.progress != CavityProgress::kEnded)) {
    for_each([&](int i) { own.x[i] = NAN; });
    state.progress = CavityProgress::kEnded;
  }
  if (team.lane == 0) *own.state = state;
  return state.progress;
}

/// Calls visit(sums) for those that a task may need in this step.
template <typename Visit>
void with_cavity_product(const IntegralTables* tables, CavityMatrix matrix, CavityStep step, const Visit& visit) {
  const auto in_precision = [&]<CavityMatrix kMatrix>() {
    if (step.iteration == 0) visit(CavityProductSums<kMatrix, double>{tables, step});
    visit(CavityProductSums<kMatrix, float>{tables, step});
  };
  if (matrix == CavityMatrix::kInteraction) in_precision.template operator()<CavityMatrix::kInteraction>();
  if (matrix == CavityMatrix::kDoubleLayer) in_precision.template operator()<CavityMatrix::kDoubleLayer>();
  if (matrix == CavityMatrix::kTransposedDoubleLayer)
    in_precision.template operator()<CavityMatrix::kTransposedDoubleLayer>();
}

}  // namespace assay::kernels::dft
