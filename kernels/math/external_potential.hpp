// A pair of primitives in a potential from outside the molecule. Each struct is the work of one thread.
#pragma once

#include <cstdint>

#include "kernels/api/dft_environment.hpp"
#include "kernels/math/fit_shell.hpp"

namespace assay::kernels::dft {

/// To one order more than the pair's own.
ASSAY_INLINE void set_linear_potential(const PairSet& set, const LinearPotential& potential, int index) {
  const PairBlock block(set, {index});
  double* series = set.gaussians.potential;
  for (int t = 0; t < monomials_up_to(block.place.order + 1); ++t) series[block.place[t]] = 0;
  series[block.place[0]] = potential.offset + dot(potential.slope, set.gaussians.gaussians[index].centre);
  for (int axis = 0; axis < 3; ++axis) series[block.place[1 + axis]] = potential.slope[axis];
}

/// As add_pair_gradient(), for the Hermite Gaussian's potential alone.
ASSAY_INLINE void add_potential_gradient(const IntegralTables& tables, const PairSet& set, const Matrix& density,
                                         const PairShare& share, double* gradient) {
  const PairBlock block(set, share);
  if (!block.has_elements()) return;
  Point both = {};
  if (share.part == 0) add_shift_gradient(set.gaussians, block.place, both);
  const Point on_a = gradient_on_a(tables, block, GaussianProduct(set, set.pairs[share.pair]),
                                   [&](int row, int column, const auto& x, const auto& y, const auto& z) {
                                     return density(block.a.first_function + row, block.b.first_function + column) *
                                            potential_energy(set.gaussians, block.place, x, y, z);
                                   });
  add_to_both_atoms(block, on_a, both, gradient);
}

struct FieldMatrixItems {
  static constexpr int count(const FieldMatrix& task) { return task.pairs.gaussians.count; }
  ASSAY_INLINE void operator()(const FieldMatrix& task, std::int64_t index) const {
    set_linear_potential(task.pairs, task.potential, static_cast<int>(index));
    scatter_potential(task.pairs, task.half, {static_cast<int>(index)});
  }
};

struct FieldGradientItems {
  const IntegralTables* tables;
  static constexpr int count(const FieldGradient& task) { return task.pairs.gaussians.count; }
  ASSAY_INLINE void operator()(const FieldGradient& task, std::int64_t index) const {
    const auto pair = static_cast<int>(index);
    gather_density(task.pairs, task.density, {pair});
    set_linear_potential(task.pairs, task.potential, pair);
    add_potential_gradient(*tables, task.pairs, task.density, {pair}, task.gradient);
  }
};

/// Prepares the pairs, and after them the charges, for their interaction.
struct ChargeSourceItems {
  const IntegralTables* tables;
  static constexpr int count(const ChargeGradient& task) {
    return task.coulomb.pairs.gaussians.count + task.coulomb.fit.shell_count;
  }
  ASSAY_INLINE void operator()(const ChargeGradient& task, std::int64_t index) const {
    const Coulomb& coulomb = task.coulomb;
    const int charge = static_cast<int>(index) - coulomb.pairs.gaussians.count;
    if (charge < 0) {
      gather_density(coulomb.pairs, coulomb.density, {static_cast<int>(index)});
    } else {
      spread_shell(*tables, coulomb, charge);
    }
  }
};

struct ChargeGradientItems {
  const IntegralTables* tables;
  static constexpr int count(const ChargeGradient& task) { return share_count(task.coulomb.pairs.gaussians); }
  ASSAY_INLINE void operator()(const ChargeGradient& task, std::int64_t index) const {
    add_potential_gradient(*tables, task.coulomb.pairs, task.coulomb.density,
                           share_at(task.coulomb.pairs.gaussians, index), task.on_atoms);
  }
};

inline Interaction with_charges(const ChargeGradient& task) {
  return {.gaussians = task.coulomb.pairs.gaussians,
          .aux = task.coulomb.fit.aux,
          .gradient = task.on_charges,
          .first_float_order = task.first_float_order};
}

}  // namespace assay::kernels::dft
