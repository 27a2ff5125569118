// Becke's partition of space (J. Chem. Phys. 88, 2547), with the size adjustment of Treutler and Ahlrichs:
// a point of atom A weighs P_A / sum_B P_B, where P_A = product over B of s(mu_AB + a_AB (1 - mu_AB^2)).
#pragma once

#include <cmath>

#include "kernels/api/dft_grid.hpp"
#include "kernels/math/elementary.hpp"
#include "kernels/math/exact_sum.hpp"

namespace assay::kernels::dft {

/// Nucleus `atom` as seen from a point of `block`.
ASSAY_INLINE Point point_from(const Grid& grid, const GridBlock& block, const Point& offset, int atom) {
  const Point shift = difference(grid.nuclei[atom], grid.nuclei[block.atom]);
  return difference(offset, shift);
}

ASSAY_INLINE Point point_offset(const GridBlock& block, int point) {
  return {block.points->offsets[0][point], block.points->offsets[1][point], block.points->offsets[2][point]};
}

ASSAY_INLINE double length(const Point& r) {
  const double square = dot(r, r) + 1e-200;
  return square * inverse_sqrt(square);
}

struct CellStep {
  double value;
  double slope;  ///< By mu.
};

/// s(nu) = (1 - f(f(f(nu)))) / 2 with f(t) = t (3 - t^2) / 2.
ASSAY_INLINE CellStep cell_step(double mu, double size_adjustment) {
  double t = mu + size_adjustment * (1 - mu * mu);
  double slope = 1 - 2 * size_adjustment * mu;
  ASSAY_UNROLL
  for (int round = 0; round < 3; ++round) {
    slope *= 1.5 * (1 - t * t);
    t *= 1.5 - 0.5 * t * t;
  }
  return {0.5 - 0.5 * t, -0.5 * slope};
}

/// cell_step().value in fewer operations: for u = k t, u (3 k^2 - u^2) is 2 k^3 f(t).
ASSAY_INLINE double cell_value(double mu, double size_adjustment) {
  constexpr double kSecond = 0.6299605249474366;  // 2 k^3 = 1/2
  constexpr double kFirst = 0.6803950000871885;   // 2 k^3 = kSecond
  const double t = mu + size_adjustment * (1 - mu * mu);
  double u = t * (1.5 * kFirst - 0.5 * kFirst * (t * t));
  u *= 3 * kFirst * kFirst - u * u;
  return 0.5 - u * (3 * kSecond * kSecond - u * u);
}

/// Calls visit(A, P_A) for every atom, and returns their sum. A few are taken together, so that they share each
/// distance to B. The nearest atoms come first, both as A and as B, so a far atom's product is soon too small to move
/// the share of the block's own atom by `tolerance`, and is then taken as 0.
template <typename Visit>
ASSAY_INLINE double for_each_cell(const Grid& grid, const GridBlock& block, const Point& offset, double tolerance,
                                  const Visit& visit) {
  constexpr int kTogether = 7;
  const int atoms = grid.atom_count;
  const std::uint16_t* nearest = grid.neighbours + std::int64_t{block.atom} * atoms;
  double all = 0;
  double own = 1;
  for (int first = 0; first < atoms; first += kTogether) {
    double distances[kTogether];
    double cells[kTogether];
    int rows[kTogether];
    ASSAY_UNROLL
    for (int n = 0; n < kTogether; ++n) {
      const int a = nearest[first + n < atoms ? first + n : atoms - 1];
      distances[n] = length(point_from(grid, block, offset, a));
      cells[n] = 1;
      rows[n] = a * atoms;
    }
    bool negligible = false;
    const double least = first == 0 ? -1 : tolerance * all * all;
    for (int k = 0; k < atoms && !negligible; ++k) {
      const int b = nearest[k];
      const double distance = length(point_from(grid, block, offset, b));
      double sum = kEmptySum;
      ASSAY_UNROLL
      for (int n = 0; n < kTogether; ++n) {
        const CellBoundary boundary = read_only(grid.boundaries + (rows[n] + b));
        cells[n] *= cell_value((distances[n] - distance) * boundary.inverse_distance, boundary.size_adjustment);
        sum += cells[n];
      }
      negligible = sum * own < least;
    }
    if (first == 0) own = std::fabs(cells[0]);
    ASSAY_UNROLL
    for (int n = 0; n < kTogether; ++n) {
      if (first + n >= atoms) break;
      all += negligible ? 0 : cells[n];
      visit(nearest[first + n], negligible ? 0 : cells[n]);
    }
  }
  return all;
}

ASSAY_INLINE double partitioned_weight(const Grid& grid, std::int64_t index, double tolerance) {
  const GridBlock block = grid.blocks[index / kBlockPoints];
  const auto point = static_cast<int>(index % kBlockPoints);
  double own = 0;
  const double all = for_each_cell(grid, block, point_offset(block, point), tolerance, [&](int atom, double cell) {
    if (atom == block.atom) own = cell;
  });
  return block.points->weights[point] * own / all;
}

/// The derivative of sum_A shares[A] ln P_A by nucleus c, at a point that stays still.
ASSAY_INLINE Point cell_gradient(const Grid& grid, const GridBlock& block, const Point& offset, int c,
                                 const double* shares, std::int64_t stride) {
  const Point from_c = point_from(grid, block, offset, c);
  const double distance = length(from_c);
  const double own_share = shares[c * stride];
  double radial = 0;
  Point gradient = {};
  for (int b = 0; b < grid.atom_count; ++b) {
    const CellBoundary boundary = read_only(grid.boundaries + std::int64_t{c} * grid.atom_count + b);
    const Point bond = difference(grid.nuclei[c], grid.nuclei[b]);
    const double mu = (distance - length({from_c[0] + bond[0], from_c[1] + bond[1], from_c[2] + bond[2]})) *
                      boundary.inverse_distance;
    const CellStep step = cell_step(mu, boundary.size_adjustment);
    // s_BC = 1 - s_CB. Where a step is 0, so are its cell and its slope; that covers b = c.
    const double both = step.value * (1 - step.value);
    const double root = both > 0 ? inverse_sqrt(both) : 0;
    const double by_distance = step.slope * root * root * boundary.inverse_distance *
                               (own_share * (1 - step.value) - shares[b * stride] * step.value);
    radial += by_distance;
    for (int axis = 0; axis < 3; ++axis) gradient[axis] -= by_distance * mu * boundary.inverse_distance * bond[axis];
  }
  for (int axis = 0; axis < 3; ++axis) gradient[axis] -= radial / distance * from_c[axis];
  return gradient;
}

/// Adds the energy density times the derivative of the weight, for kPointsPerItem points. A point moves with its
/// atom, which therefore takes minus the sum of the others' shares.
ASSAY_INLINE void add_weight_shares(const WeightGradient& task, std::int64_t item) {
  const Grid& grid = task.grid;
  const std::int64_t stride = grid.point_count() / WeightGradient::kPointsPerItem;
  double* shares = task.scratch + item;
  double* sums = shares + grid.atom_count * stride;
  for (int n = 0; n < 3 * grid.atom_count; ++n) sums[n * stride] = 0;

  const std::int64_t first = item * WeightGradient::kPointsPerItem;
  const GridBlock block = grid.blocks[first / kBlockPoints];
  for (std::int64_t index = first; index < first + WeightGradient::kPointsPerItem; ++index) {
    const double energy = grid.weights[index] * task.energy_density[index];
    if (energy == 0) continue;
    const Point offset = point_offset(block, static_cast<int>(index % kBlockPoints));
    const double all =
        for_each_cell(grid, block, offset, 1e-15, [&](int atom, double cell) { shares[atom * stride] = cell; });
    // d ln w = d ln P_own - sum_A (P_A / sum P) d ln P_A
    for (int a = 0; a < grid.atom_count; ++a) shares[a * stride] = (a == block.atom ? 1 : 0) - shares[a * stride] / all;
    for (int c = 0; c < grid.atom_count; ++c) {
      if (c == block.atom) continue;
      const Point gradient = cell_gradient(grid, block, offset, c, shares, stride);
      for (int axis = 0; axis < 3; ++axis) {
        sums[(3 * c + axis) * stride] += energy * gradient[axis];
        sums[(3 * block.atom + axis) * stride] -= energy * gradient[axis];
      }
    }
  }
  for (int n = 0; n < 3 * grid.atom_count; ++n) add_exact<Resolution::kGradient>(task.gradient[n], sums[n * stride]);
}

}  // namespace assay::kernels::dft
