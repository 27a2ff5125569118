// The per-item formulas of exact exchange: three-centre integrals, and the element Hermite Gaussians of its gradient.
#pragma once

#include "kernels/api/dft_exchange.hpp"
#include "kernels/math/fit_shell.hpp"
#include "kernels/math/primitive_pair.hpp"

namespace assay::kernels::dft {

/// A pivot below this part of the first ends the factorisation of a density.
inline constexpr double kLeastPivot = 1e-14;

/// The rows of a pattern that one pair of primitives contributes to.
struct PairRows {
  int first;
  int step;  ///< From one function of the first shell to the next.

  ASSAY_INLINE PairRows(const PairPattern& pattern, const PairBlock& block, int pair)
      : first(pattern.first_rows[pair]), step(pattern.lists[block.a.first_function].lower) {}

  [[nodiscard]] ASSAY_INLINE int at(int of_a, int of_b) const { return first + of_a * step + of_b; }
};

/// Adds one pair of primitives' share of (mu nu|P) for one auxiliary function, whose column begins at `out`.
template <typename Order, typename L>
ASSAY_INLINE void add_three_centre_share(const IntegralTables& tables, const ThreeCentre& task, Order order, L l,
                                         int pair, const AuxRun& run, double* out) {
  HermiteGaussian gaussian = task.pairs.gaussians.gaussians[pair];
  gaussian.width += task.interaction.extra_width;
  double series[monomials_up_to(Order::kMost)];
  potential_series(tables, order, l, gaussian, run, task.functions.primitives, task.functions.multipoles, series);
  const PairBlock block(task.pairs, {pair});
  const PairRows rows(task.pattern, block, pair);
  // A shell with itself lists each pair of primitives once, and both orders give the same product of functions.
  const double weight = (&block.a == &block.b ? 2 : 1) * task.interaction.weight;
  const std::int64_t stride = task.stride;
  block.for_each_element(order, [&](int row, int column, const double* expansion) {
    double sum = kEmptySum;
    ASSAY_UNROLL
    for (int t = 0; t < monomials_up_to(order.value()); ++t) sum += series[t] * read_only(expansion + t);
    add_exact<Resolution::kMatrix>(out[rows.at(row, column) * stride], weight * sum);
  });
}

ASSAY_INLINE void add_gram_element(const Gram& task, int row, int column, double sum) {
  if (row >= task.out.size || column >= task.columns || (task.symmetric() && column > row)) return;
  const double share = task.symmetric() && row == column ? 0.5 : 1;
  add_exact<Resolution::kMatrix>(task.out(row, column), share * task.scale * sum);
}

/// `index` runs over rows, then shells.
ASSAY_INLINE void spread_row(const IntegralTables& tables, const SpreadRows& task, std::int64_t index) {
  const std::int64_t row = index / task.fit.shell_count;
  spread_shell(tables, task.fit, static_cast<int>(index % task.fit.shell_count),
               task.coefficients + row * task.coefficient_stride, task.multipoles + row * task.multipole_stride);
}

ASSAY_INLINE bool is_counted(const PairPattern& pattern, const PairBlock& block) {
  return block.place.in_class < pattern.pair_counts[block.place.order];
}

/// The element Hermite Gaussians of one pair, whose densities are those that a density matrix element of 1 would give.
ASSAY_INLINE void place_pair_elements(const ElementGaussians& task, const PairShare& share) {
  const int pair = share.pair;
  const PairBlock block(task.pairs, share);
  if (!is_counted(task.pattern, block)) return;
  const PairRows rows(task.pattern, block, pair);
  const int order = block.place.order;
  const int first = task.elements.classes[order].first + task.pairs.pairs[pair].first_element;
  block.for_each_element(UpTo<kMaxHermiteOrder>{order}, [&](int row, int column, const double* expansion) {
    const int index = first + row * block.columns() + column;
    const HermiteIndex place(task.elements, order, index);
    task.elements.gaussians[index] = task.pairs.gaussians.gaussians[pair];
    task.rows[index] = rows.at(row, column);
    for (int t = 0; t < monomials_up_to(order); ++t) task.elements.density[place[t]] = 2 * expansion[t];
    for (int t = 0; t < monomials_up_to(order + 1); ++t) task.elements.potential[place[t]] = 0;
  });
}

ASSAY_INLINE void add_pair_element_gradient(const IntegralTables& tables, const ElementGaussians& task,
                                            const PairShare& share) {
  const int pair = share.pair;
  const PairBlock block(task.pairs, share);
  if (!is_counted(task.pattern, block) || !block.has_elements()) return;
  const HermiteSet& elements = task.elements;
  const int order = block.place.order;
  const int first = elements.classes[order].first + task.pairs.pairs[pair].first_element;
  const int columns = block.columns();
  Point both = {};
  for (int n = share.part; n < block.elements(); n += share.parts)
    add_shift_gradient(elements, HermiteIndex(elements, order, first + n), both);

  const GaussianProduct product(task.pairs, task.pairs.pairs[pair]);
  const Point on_a =
      gradient_on_a(tables, block, product, [&](int row, int column, const auto& x, const auto& y, const auto& z) {
        return potential_energy(elements, HermiteIndex(elements, order, first + row * columns + column), x, y, z);
      });
  add_to_both_atoms(block, on_a, both, task.gradient);
}

struct SpreadItems {
  const IntegralTables* tables;
  static constexpr std::int64_t count(const SpreadRows& task) { return task.rows * task.fit.shell_count; }
  ASSAY_INLINE void operator()(const SpreadRows& task, std::int64_t index) const { spread_row(*tables, task, index); }
};

struct PlaceElements {
  static constexpr int count(const ElementGaussians& task) { return share_count(task.pairs.gaussians); }
  ASSAY_INLINE void operator()(const ElementGaussians& task, std::int64_t index) const {
    place_pair_elements(task, share_at(task.pairs.gaussians, index));
  }
};

struct ElementGradients {
  const IntegralTables* tables;
  static constexpr int count(const ElementGaussians& task) { return share_count(task.pairs.gaussians); }
  ASSAY_INLINE void operator()(const ElementGaussians& task, std::int64_t index) const {
    add_pair_element_gradient(*tables, task, share_at(task.pairs.gaussians, index));
  }
};

}  // namespace assay::kernels::dft
