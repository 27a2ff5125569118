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
/// integral.
struct HermiteLine {
  int order = 0;
  double terms[kMaxHermiteOrder + 4] = {1};

  /// Multiplies by (x - centre), where `offset` leads from that centre to the Hermite Gaussian's.
  ASSAY_INLINE void multiply(double offset, double variance) {
    double below = 0;
    ++order;
    for (int t = 0; t <= order; ++t) {
      const double current = terms[t];
      terms[t] = variance * t * below + offset * current + (t < order ? terms[t + 1] : 0);
      below = current;
    }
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

  [[nodiscard]] ASSAY_INLINE HermiteLine line(int axis, int i, int j) const {
    HermiteLine line;
    for (int n = 0; n < i; ++n) line.multiply(from_a_[axis], gaussian_.width / 2);
    for (int n = 0; n < j; ++n) line.multiply(from_b_[axis], gaussian_.width / 2);
    return line;
  }

  /// The derivative of line() by the centre of a: 2 a (i + 1) - i (i - 1).
  [[nodiscard]] ASSAY_INLINE HermiteLine line_derivative(int axis, int i, int j) const {
    HermiteLine raised = line(axis, i + 1, j);
    const HermiteLine lowered = line(axis, i - 1, j);
    for (int t = 0; t <= raised.order; ++t) raised.terms[t] = 2 * exponent_a_ * raised.terms[t] - i * lowered.terms[t];
    return raised;
  }

  /// The integral of a line times (x - B)^2.
  [[nodiscard]] ASSAY_INLINE double second_moment(int axis, const HermiteLine& line) const {
    const double offset = from_b_[axis];
    return (offset * offset + gaussian_.width / 2) * line.terms[0] + 2 * offset * line.terms[1] + line.terms[2];
  }

  /// For a harmonic polynomial, -(1/2) laplacian of p exp(-b r^2) is (b (2l + 3) - 2 b^2 r^2) p exp(-b r^2).
  [[nodiscard]] ASSAY_INLINE double kinetic(const HermiteLine& x, const HermiteLine& y, const HermiteLine& z) const {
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
ASSAY_INLINE void for_each_hermite(const HermiteLine& x, const HermiteLine& y, const HermiteLine& z,
                                   const Visit& visit) {
  for (int t = 0; t <= x.order; ++t) {
    for (int u = 0; u <= y.order; ++u) {
      for (int v = 0; v <= z.order; ++v) visit(graded_index(t, u, v), x.terms[t] * y.terms[u] * z.terms[v]);
    }
  }
}

template <typename Visit>
ASSAY_INLINE void for_each_term_pair(const HarmonicTable& harmonics, int l_a, int l_b, const Visit& visit) {
  for (int a = harmonics.first[l_a]; a < harmonics.first[l_a + 1]; ++a) {
    for (int b = harmonics.first[l_b]; b < harmonics.first[l_b + 1]; ++b) visit(harmonics.terms[a], harmonics.terms[b]);
  }
}

/// Fills a pair's Hermite Gaussian and expansion, and adds its overlap and kinetic energy.
ASSAY_INLINE void expand_pair(const IntegralTables& tables, const OneElectron& task, int index) {
  const PrimitivePair pair = task.pairs.pairs[index];
  const Shell a = task.pairs.shells[pair.shell_a];
  const Shell b = task.pairs.shells[pair.shell_b];
  const GaussianProduct product(task.pairs, pair);
  task.pairs.gaussians.gaussians[index] = product.gaussian();
  const int terms = monomials_up_to(a.l + b.l);
  for_each_term_pair(tables.harmonics, a.l, b.l, [&](const HarmonicTerm& p, const HarmonicTerm& q) {
    const double factor = product.charge() * p.coefficient * q.coefficient;
    const HermiteLine x = product.line(0, p.powers[0], q.powers[0]);
    const HermiteLine y = product.line(1, p.powers[1], q.powers[1]);
    const HermiteLine z = product.line(2, p.powers[2], q.powers[2]);
    double* expansion = task.pairs.expansions[a.l + b.l] +
                        std::int64_t{terms} * (pair.first_element + p.component * (2 * b.l + 1) + q.component);
    for_each_hermite(x, y, z, [&](int term, double value) { expansion[term] += factor * value; });

    const int row = a.first_function + p.component;
    const int column = b.first_function + q.component;
    add_exact<Resolution::kMatrix>(task.half_overlap(row, column), factor * x.terms[0] * y.terms[0] * z.terms[0]);
    add_exact<Resolution::kMatrix>(task.half_core(row, column), factor * product.kinetic(x, y, z));
  });
}

/// One pair's place in the matrices and among the Hermite Gaussians.
struct PairBlock {
  const Shell& a;
  const Shell& b;
  const double* expansion;
  HermiteIndex place;

  ASSAY_INLINE PairBlock(const PairSet& set, int index)
      : a(set.shells[set.pairs[index].shell_a]),
        b(set.shells[set.pairs[index].shell_b]),
        expansion(set.expansions[a.l + b.l] +
                  std::int64_t{set.pairs[index].first_element} * monomials_up_to(a.l + b.l)),
        place(set.gaussians, a.l + b.l, index) {}

  [[nodiscard]] ASSAY_INLINE bool belongs_to(const PairSet& set, Level level) const {
    return place.in_class < set.gaussians.classes[place.order].count_at(level);
  }

  /// Calls visit(row, column, its expansion).
  template <typename Order, typename Visit>
  ASSAY_INLINE void for_each_element(Order order, const Visit& visit) const {
    const double* next = expansion;
    const int last_row = a.first_function + 2 * a.l;
    const int first_column = b.first_function;
    const int last_column = first_column + 2 * b.l;
    for (int row = a.first_function; row <= last_row; ++row) {
      for (int column = first_column; column <= last_column; ++column, next += monomials_up_to(order.value())) {
        visit(row, column, next);
      }
    }
  }

  /// Calls body(the Hermite Gaussian's order), as a Fixed one where that keeps the coefficients in registers.
  template <typename Body>
  ASSAY_INLINE void with_order(const Body& body) const {
    if (place.order <= 4) {
      with_fixed<0, 4>(place.order, body);
    } else {
      body(UpTo<kMaxHermiteOrder>{place.order});
    }
  }
};

/// Sets a Hermite Gaussian's density from the density matrix, and clears its potential.
ASSAY_INLINE void gather_density(const PairSet& set, Level level, const Matrix& density, int index) {
  const PairBlock block(set, index);
  if (!block.belongs_to(set, level)) return;
  block.with_order([&](auto order) {
    const int terms = monomials_up_to(order.value());
    double sums[monomials_up_to(decltype(order)::kMost)] = {};
    block.for_each_element(order, [&](int row, int column, const double* expansion) {
      const double element = 2 * read_only(&density(row, column));
      ASSAY_UNROLL
      for (int t = 0; t < terms; ++t) sums[t] += element * read_only(expansion + t);
    });
    double* out = set.gaussians.density;
    ASSAY_UNROLL
    for (int t = 0; t < terms; ++t) out[block.place[t]] = sums[t];
  });
  double* potential = set.gaussians.potential;
  for (int t = 0; t < monomials_up_to(block.place.order + 1); ++t) potential[block.place[t]] = 0;
}

/// Adds the matrix elements of a Hermite Gaussian's potential.
ASSAY_INLINE void scatter_potential(const PairSet& set, Level level, const Matrix& half, int index) {
  const PairBlock block(set, index);
  if (!block.belongs_to(set, level)) return;
  block.with_order([&](auto order) {
    const int terms = monomials_up_to(order.value());
    double potential[monomials_up_to(decltype(order)::kMost)];
    ASSAY_UNROLL
    for (int t = 0; t < terms; ++t) potential[t] = set.gaussians.potential[block.place[t]];
    block.for_each_element(order, [&](int row, int column, const double* expansion) {
      double sum = 0;
      ASSAY_UNROLL
      for (int t = 0; t < terms; ++t) sum += potential[t] * read_only(expansion + t);
      add_exact<Resolution::kMatrix>(half(row, column), sum);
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

ASSAY_INLINE double potential_energy(const HermiteSet& set, const HermiteIndex& place, const HermiteLine& x,
                                     const HermiteLine& y, const HermiteLine& z) {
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
  for_each_term_pair(tables.harmonics, block.a.l, block.b.l, [&](const HarmonicTerm& p, const HarmonicTerm& q) {
    HermiteLine lines[3];
    for (int axis = 0; axis < 3; ++axis) lines[axis] = product.line(axis, p.powers[axis], q.powers[axis]);
    for (int axis = 0; axis < 3; ++axis) {
      const HermiteLine moved = product.line_derivative(axis, p.powers[axis], q.powers[axis]);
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
ASSAY_INLINE void add_pair_gradient(const IntegralTables& tables, const IntegralGradient& task, int index) {
  const PairSet& set = task.coulomb.pairs;
  const PairBlock block(set, index);
  const GaussianProduct product(set, set.pairs[index]);
  Point both = {};
  add_shift_gradient(set.gaussians, block.place, both);
  const Point on_a =
      gradient_on_a(tables, block, product,
                    [&](int row, int column, const HermiteLine& x, const HermiteLine& y, const HermiteLine& z) {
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
