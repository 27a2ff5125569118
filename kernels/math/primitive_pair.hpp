// Everything that is computed once per pair of primitives: its Hermite Gaussian, its one-electron integrals, the
// passage between matrices and Hermite Gaussian coefficients, and its share of the gradient. McMurchie and Davidson, J.
// Comput. Phys. 26, 218.
#pragma once

#include <cmath>
#include <numbers>

#include "kernels/api/dft_integrals.hpp"
#include "kernels/math/boys.hpp"
#include "kernels/math/exact_sum.hpp"
#include "kernels/math/multipole.hpp"

namespace assay::kernels::dft {

/// Where one Hermite Gaussian's coefficients lie in a HermiteSet.
struct HermiteIndex {
  int order;
  int in_class;
  int stride;
  std::int64_t offset;

  ASSAY_INLINE HermiteIndex(const HermiteSet& set, int gaussian_order, int index)
      : order(gaussian_order),
        in_class(index - set.classes[order].first),
        stride(set.classes[order].count),
        offset(set.classes[order].offset + in_class) {}

  [[nodiscard]] ASSAY_INLINE std::int64_t operator[](int term) const { return offset + std::int64_t{term} * stride; }
};

/// One direction of a product of two monomial Gaussians, as t! times its Hermite coefficients. terms[0] is its
/// integral. With a Fixed bound on the order, the loops unroll and the terms stay in registers.
template <typename Bound>
struct HermiteLine {
  Bound bound;
  int order = 0;
  double terms[Bound::kMost + 2] = {1};

  template <typename Visit>
  ASSAY_INLINE void for_each_term(const Visit& visit) const {
    ASSAY_UNROLL
    for (int t = 0; t <= bound.value(); ++t) {
      if (t > order) break;
      visit(t);
    }
  }

  /// Multiplies by (x - centre), where `offset` leads from that centre to the Hermite Gaussian's.
  ASSAY_INLINE void multiply(double offset, double variance) {
    double below = 0;
    ++order;
    for_each_term([&](int t) {
      const double current = terms[t];
      terms[t] = variance * t * below + offset * current + terms[t + 1];
      below = current;
    });
  }
};

/// The Gaussian product theorem for one pair.
class GaussianProduct {
 public:
  ASSAY_INLINE GaussianProduct(const PairSet& set, const PrimitivePair& pair) {
    const Shell& a = set.shells[pair.shell_a];
    const Shell& b = set.shells[pair.shell_b];
    const Primitive first = a.primitives[pair.primitive_a];
    const Primitive second = b.primitives[pair.primitive_b];
    const Point a_to_b = difference(b.centre, a.centre);
    const double width = 1 / (first.exponent + second.exponent);
    for (int axis = 0; axis < 3; ++axis) {
      from_a_[axis] = second.exponent * width * a_to_b[axis];
      from_b_[axis] = -first.exponent * width * a_to_b[axis];
      gaussian_.centre[axis] = a.centre[axis] + from_a_[axis];
    }
    gaussian_.width = width;
    exponent_a_ = first.exponent;
    exponent_b_ = second.exponent;
    l_b_ = b.l;
    const double volume = std::numbers::pi * width * std::sqrt(std::numbers::pi * width);
    const bool own_mirror = pair.shell_a == pair.shell_b && pair.primitive_a == pair.primitive_b;
    charge_ = (own_mirror ? 0.5 : 1) * first.coefficient * second.coefficient * volume *
              std::exp(-first.exponent * second.exponent * width * dot(a_to_b, a_to_b));
  }

  [[nodiscard]] ASSAY_INLINE const HermiteGaussian& gaussian() const { return gaussian_; }

  /// Halved for a primitive with itself, so that half + half^T counts every pair rightly.
  [[nodiscard]] ASSAY_INLINE double charge() const { return charge_; }

  template <typename Bound>
  [[nodiscard]] ASSAY_INLINE HermiteLine<Bound> line(Bound bound, int axis, int i, int j) const {
    HermiteLine<Bound> line = {bound};
    ASSAY_NO_UNROLL
    for (int n = 0; n < i + j; ++n) line.multiply(n < i ? from_a_[axis] : from_b_[axis], gaussian_.width / 2);
    return line;
  }

  /// The derivative of line() by the centre of a: 2 a (i + 1) - i (i - 1).
  template <typename Bound>
  [[nodiscard]] ASSAY_INLINE HermiteLine<Bound> line_derivative(Bound bound, int axis, int i, int j) const {
    auto raised = line(bound, axis, i + 1, j);
    const auto lowered = i > 0 ? line(bound, axis, i - 1, j) : HermiteLine<Bound>{bound};
    raised.for_each_term([&](int t) { raised.terms[t] = 2 * exponent_a_ * raised.terms[t] - i * lowered.terms[t]; });
    return raised;
  }

  /// The integral of a line times (x - B)^2.
  [[nodiscard]] ASSAY_INLINE double second_moment(int axis, const auto& line) const {
    const double offset = from_b_[axis];
    return (offset * offset + gaussian_.width / 2) * line.terms[0] + 2 * offset * line.terms[1] + line.terms[2];
  }

  /// For a harmonic polynomial, -(1/2) laplacian of p exp(-b r^2) is (b (2l + 3) - 2 b^2 r^2) p exp(-b r^2).
  [[nodiscard]] ASSAY_INLINE double kinetic(const auto& x, const auto& y, const auto& z) const {
    const double r2 = second_moment(0, x) * y.terms[0] * z.terms[0] + x.terms[0] * second_moment(1, y) * z.terms[0] +
                      x.terms[0] * y.terms[0] * second_moment(2, z);
    return exponent_b_ * ((2 * l_b_ + 3) * x.terms[0] * y.terms[0] * z.terms[0] - 2 * exponent_b_ * r2);
  }

 private:
  HermiteGaussian gaussian_{};
  Point from_a_{};
  Point from_b_{};
  double exponent_a_;
  double exponent_b_;
  double charge_;
  int l_b_;
};

/// Calls visit(graded index, coefficient) for the product of three lines.
template <typename Visit>
ASSAY_INLINE void for_each_hermite(const auto& x, const auto& y, const auto& z, const Visit& visit) {
  x.for_each_term([&](int t) {
    y.for_each_term([&](int u) {
      z.for_each_term([&](int v) {
        if (t + u + v <= x.bound.value()) visit(graded_index(t, u, v), x.terms[t] * y.terms[u] * z.terms[v]);
      });
    });
  });
}

/// What one thread does of a pair: all of it, or the elements and the terms from `part` on in steps of `parts`.
struct PairShare {
  int pair;
  int part = 0;
  int parts = 1;
};

/// A pair of f shells would keep one thread busy long after all others have ended.
constexpr int parts_of_order(int order) { return order <= 2 ? 1 : (order + 1) * (order + 1); }

constexpr int share_count(const HermiteSet& set, Level level = Level::kFull) {
  int count = 0;
  for (int order = 0; order <= kMaxHermiteOrder; ++order)
    count += set.classes[order].count_at(level) * parts_of_order(order);
  return count;
}

/// The highest orders take longest, so they come first.
ASSAY_INLINE PairShare share_at(const HermiteSet& set, std::int64_t index, Level level = Level::kFull) {
  auto rest = static_cast<int>(index);
  for (int order = kMaxHermiteOrder;; --order) {
    const int parts = parts_of_order(order);
    const int count = set.classes[order].count_at(level) * parts;
    if (rest < count || order == 0) return {set.classes[order].first + rest / parts, rest % parts, parts};
    rest -= count;
  }
}

/// One pair's place in the matrices and among the Hermite Gaussians.
struct PairBlock {
  const Shell& a;
  const Shell& b;
  const double* expansion;
  HermiteIndex place;
  PairShare share;

  ASSAY_INLINE PairBlock(const PairSet& set, const PairShare& own)
      : a(set.shells[set.pairs[own.pair].shell_a]),
        b(set.shells[set.pairs[own.pair].shell_b]),
        expansion(set.expansions[a.l + b.l] +
                  std::int64_t{set.pairs[own.pair].first_element} * monomials_up_to(a.l + b.l)),
        place(set.gaussians, a.l + b.l, own.pair),
        share(own) {}

  [[nodiscard]] ASSAY_INLINE int columns() const { return 2 * b.l + 1; }
  [[nodiscard]] ASSAY_INLINE int elements() const { return (2 * a.l + 1) * columns(); }
  [[nodiscard]] ASSAY_INLINE bool has_elements() const { return share.part < elements(); }

  /// Calls visit(function of a, function of b, their expansion) for the share's elements, counting within the shells.
  template <typename Order, typename Visit>
  ASSAY_INLINE void for_each_element(Order order, const Visit& visit) const {
    const int terms = monomials_up_to(order.value());
    const int rows = 2 * a.l + 1;
    const int width = columns();
    if (share.parts > 1) {
      if (has_elements()) visit(share.part / width, share.part % width, expansion + share.part * terms);
      return;
    }
    const double* next = expansion;
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < width; ++column, next += terms) visit(row, column, next);
    }
  }

  /// Calls visit(a term of a's harmonics, one of b's, a bound for their lines) for those of the share's elements.
  template <typename Visit>
  ASSAY_INLINE void for_each_term_pair(const HarmonicTable& harmonics, const Visit& visit) const {
    const auto terms_of = [&](int l, int component) {
      std::array range = {harmonics.first[l], harmonics.first[l + 1]};
      while (share.parts > 1 && harmonics.terms[range[0]].component < component) ++range[0];
      while (share.parts > 1 && harmonics.terms[range[1] - 1].component > component) --range[1];
      return range;
    };
    const auto of_a = terms_of(a.l, share.part / columns());
    const auto of_b = terms_of(b.l, share.part % columns());
    with_order<4>([&](auto order) {
      ASSAY_NO_UNROLL
      for (int p = of_a[0]; p < of_a[1]; ++p) {
        ASSAY_NO_UNROLL
        for (int q = of_b[0]; q < of_b[1]; ++q) visit(harmonics.terms[p], harmonics.terms[q], order.plus_one());
      }
    });
  }

  /// Calls body(the Hermite Gaussian's order), as a Fixed one where that keeps the coefficients in registers.
  template <int kHighestFixed = 2, typename Body>
  ASSAY_INLINE void with_order(const Body& body) const {
    place.order <= kHighestFixed ? with_fixed<0, kHighestFixed>(place.order, body)
                                 : body(UpTo<kMaxHermiteOrder>{place.order});
  }
};

/// Fills a pair's Hermite Gaussian and expansion, and adds its overlap and kinetic energy.
ASSAY_INLINE void expand_pair(const IntegralTables& tables, const OneElectron& task, const PairShare& share) {
  const PairBlock block(task.pairs, share);
  if (!block.has_elements()) return;
  const PrimitivePair pair = task.pairs.pairs[share.pair];
  const GaussianProduct product(task.pairs, pair);
  if (share.part == 0) task.pairs.gaussians.gaussians[share.pair] = product.gaussian();
  const int order = block.place.order;
  block.for_each_term_pair(tables.harmonics, [&](const HarmonicTerm& p, const HarmonicTerm& q, auto bound) {
    const double factor = product.charge() * p.coefficient * q.coefficient;
    const auto x = product.line(bound, 0, p.powers[0], q.powers[0]);
    const auto y = product.line(bound, 1, p.powers[1], q.powers[1]);
    const auto z = product.line(bound, 2, p.powers[2], q.powers[2]);
    double* expansion =
        task.pairs.expansions[order] +
        std::int64_t{monomials_up_to(order)} * (pair.first_element + p.component * block.columns() + q.component);
    for_each_hermite(x, y, z, [&](int term, double value) { expansion[term] += factor * value; });

    const int row = block.a.first_function + p.component;
    const int column = block.b.first_function + q.component;
    add_exact<Resolution::kMatrix>(task.half_overlap(row, column), factor * x.terms[0] * y.terms[0] * z.terms[0]);
    add_exact<Resolution::kMatrix>(task.half_core(row, column), factor * product.kinetic(x, y, z));
  });
}

/// Sets a Hermite Gaussian's density from the density matrix, and clears its potential.
ASSAY_INLINE void gather_density(const PairSet& set, const Matrix& density, const PairShare& share,
                                 bool in_floats = false) {
  const PairBlock block(set, {share.pair});
  const double* corner = &density(block.a.first_function, block.b.first_function);
  block.with_order([&](auto order) {
    constexpr int kAtOnce =
        std::is_same_v<decltype(order), UpTo<kMaxHermiteOrder>> ? 1 : monomials_up_to(decltype(order)::kMost);
    for (int first = share.part; first < monomials_up_to(order.value()); first += share.parts * kAtOnce) {
      double sums[kAtOnce] = {};
      block.for_each_element(order, [&](int row, int column, const double* expansion) {
        const double element = 2 * read_only(corner + row * density.stride() + column);
        ASSAY_UNROLL
        for (int t = 0; t < kAtOnce; ++t) sums[t] += element * read_only(expansion + first + t);
      });
      with_real(in_floats, [&]<typename Real>(Real) {
        ASSAY_UNROLL
        for (int t = 0; t < kAtOnce; ++t)
          reinterpret_cast<Real*>(set.gaussians.density)[block.place[first + t]] = static_cast<Real>(sums[t]);
      });
    }
  });
  double* potential = set.gaussians.potential;
  for (int t = share.part; t < monomials_up_to(block.place.order + 1); t += share.parts) potential[block.place[t]] = 0;
}

/// Adds the matrix elements of a Hermite Gaussian's potential.
ASSAY_INLINE void scatter_potential(const PairSet& set, const Matrix& half, const PairShare& share) {
  const PairBlock block(set, share);
  const double* potential = set.gaussians.potential;
  block.with_order([&](auto order) {
    block.for_each_element(order, [&](int row, int column, const double* expansion) {
      double sum = 0;
      ASSAY_UNROLL
      for (int t = 0; t < monomials_up_to(order.value()); ++t)
        sum += potential[block.place[t]] * read_only(expansion + t);
      add_exact<Resolution::kMatrix>(half(block.a.first_function + row, block.b.first_function + column), sum);
    });
  });
}

/// Adds the derivative of a Hermite Gaussian's energy by its centre.
ASSAY_INLINE void add_shift_gradient(const HermiteSet& set, const HermiteIndex& place, Point& sum) {
  for (int degree = 0; degree <= place.order; ++degree) {
    for_each_monomial(degree, [&](int i, int j, int k) {
      const double density = set.density[place[graded_index(i, j, k)]];
      sum[0] += (i + 1) * density * set.potential[place[graded_index(i + 1, j, k)]];
      sum[1] += (j + 1) * density * set.potential[place[graded_index(i, j + 1, k)]];
      sum[2] += (k + 1) * density * set.potential[place[graded_index(i, j, k + 1)]];
    });
  }
}

ASSAY_INLINE double potential_energy(const HermiteSet& set, const HermiteIndex& place, const auto& x, const auto& y,
                                     const auto& z) {
  const double* potential = set.potential;
  double energy = 0;
  for_each_hermite(x, y, z, [&](int term, double value) { energy += value * potential[place[term]]; });
  return energy;
}

/// The derivative by a's centre of twice the sum of energy(function of a, function of b, x, y, z), which is linear in
/// the three lines.
template <typename Energy>
ASSAY_INLINE Point gradient_on_a(const IntegralTables& tables, const PairBlock& block, const GaussianProduct& product,
                                 const Energy& energy) {
  Point sum = {};
  if (block.a.atom == block.b.atom) return sum;  // Only the sum over both centres counts.
  block.for_each_term_pair(tables.harmonics, [&](const HarmonicTerm& p, const HarmonicTerm& q, auto bound) {
    const auto line = [&](int axis) { return product.line(bound, axis, p.powers[axis], q.powers[axis]); };
    const HermiteLine<decltype(bound)> lines[] = {line(0), line(1), line(2)};
    ASSAY_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const auto moved = product.line_derivative(bound, axis, p.powers[axis], q.powers[axis]);
      sum[axis] += 2 * product.charge() * p.coefficient * q.coefficient *
                   energy(p.component, q.component, axis == 0 ? moved : lines[0], axis == 1 ? moved : lines[1],
                          axis == 2 ? moved : lines[2]);
    }
  });
  return sum;
}

/// Moving both centres together moves the Hermite Gaussian and changes no overlap, which gives b's share from a's.
ASSAY_INLINE void add_to_both_atoms(const PairBlock& block, const Point& on_a, const Point& both, double* gradient) {
  for (int axis = 0; axis < 3; ++axis) {
    add_exact<Resolution::kGradient>(gradient[3 * block.a.atom + axis], on_a[axis]);
    add_exact<Resolution::kGradient>(gradient[3 * block.b.atom + axis], both[axis] - on_a[axis]);
  }
}

/// The pair's share of the gradient by its own centres, given its Hermite Gaussian's potential to one order more.
ASSAY_INLINE void add_pair_gradient(const IntegralTables& tables, const IntegralGradient& task,
                                    const PairShare& share) {
  const PairSet& set = task.coulomb.pairs;
  const PairBlock block(set, share);
  if (!block.has_elements()) return;
  const GaussianProduct product(set, set.pairs[share.pair]);
  Point both = {};
  if (share.part == 0) add_shift_gradient(set.gaussians, block.place, both);
  const Point on_a =
      gradient_on_a(tables, block, product, [&](int row, int column, const auto& x, const auto& y, const auto& z) {
        row += block.a.first_function;
        column += block.b.first_function;
        return task.coulomb.density(row, column) *
                   (product.kinetic(x, y, z) + potential_energy(set.gaussians, block.place, x, y, z)) -
               task.energy_weighted_density(row, column) * x.terms[0] * y.terms[0] * z.terms[0];
      });
  add_to_both_atoms(block, on_a, both, task.gradient);
}

inline constexpr int kGaussiansPerMomentItem = 32;

/// Adds charge times centre, and the dipole terms, for kGaussiansPerMomentItem Hermite Gaussians.
ASSAY_INLINE void add_gaussian_moments(const FirstMoment& task, int item) {
  const HermiteSet& set = task.gaussians;
  Point sum = {};
  int order = 0;
  for (int index = item * kGaussiansPerMomentItem; index < (item + 1) * kGaussiansPerMomentItem && index < set.count;
       ++index) {
    while (index >= set.classes[order].first + set.classes[order].count) ++order;
    const HermiteIndex place(set, order, index);
    for (int axis = 0; axis < 3; ++axis) {
      sum[axis] +=
          set.density[place[0]] * set.gaussians[index].centre[axis] + (order > 0 ? set.density[place[1 + axis]] : 0);
    }
  }
  for (int axis = 0; axis < 3; ++axis) add_exact<Resolution::kGradient>(task.out[axis], sum[axis]);
}

ASSAY_INLINE void place_atom_density(const AtomicGuess& task, int atom) {
  const AtomDensity block = task.atoms[atom];
  for (int row = 0; row < block.size; ++row) {
    for (int column = 0; column < block.size; ++column) {
      task.density(block.first_function + row, block.first_function + column) =
          (task.share + task.spin * block.polarisation) * block.block[row * block.size + column];
    }
  }
}

}  // namespace assay::kernels::dft
