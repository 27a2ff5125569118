// The Coulomb interaction of a Hermite Gaussian with a run of auxiliary primitives at the offset r from them, s = r^2.
//
// By Hobson's theorem a solid-harmonic Gaussian has the potential p(r) g_l(s), where p is its harmonic polynomial and
// g_n = (-d/ds)^n of the Gaussian kernel. At r + h this is
//     sum_n p(r + h) (-1)^n / n! g_(l+n)(s) (2 r.h + h^2)^n,
// so each auxiliary primitive costs one Boys function, and the series in h is formed once for the whole run, by
// Horner's rule.
#pragma once

#include "kernels/api/dft_integrals.hpp"
#include "kernels/math/boys.hpp"
#include "kernels/math/monomials.hpp"

namespace assay::kernels::dft {

/// Calls body(0.0F) or body(0.0).
template <typename Body>
ASSAY_INLINE void with_real(bool in_floats, const Body& body) {
  in_floats ? body(0.0F) : body(0.0);
}

/// factors[axis][i][a] is the coefficient of h^a in (r + h)^i.
template <typename L, typename Real>
struct Binomials {
  Real factors[3][L::kMost + 1][L::kMost + 1];

  ASSAY_INLINE Binomials(L l, const Vector<Real>& r) {
    ASSAY_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      auto& rows = factors[axis];
      rows[0][0] = 1;
      ASSAY_UNROLL
      for (int i = 1; i <= l.value(); ++i) {
        rows[i][0] = r[axis] * rows[i - 1][0];
        rows[i][i] = 1;
        ASSAY_UNROLL
        for (int a = 1; a < i; ++a) rows[i][a] = r[axis] * rows[i - 1][a] + rows[i - 1][a - 1];
      }
    }
  }

  /// Calls visit(monomial of degree l, term of the series in h up to `order`, the factor between them).
  template <typename Visit>
  ASSAY_INLINE void for_each(L l, int order, const Visit& visit) const {
    ASSAY_UNROLL
    for (int j = 0; j <= l.value(); ++j) {
      ASSAY_UNROLL
      for (int k = 0; k <= l.value() - j; ++k) for_each_of_monomial(l.value() - j - k, j, k, order, visit);
    }
  }

 private:
  template <typename Visit>
  ASSAY_INLINE void for_each_of_monomial(int i, int j, int k, int order, const Visit& visit) const {
    ASSAY_UNROLL
    for (int a = 0; a <= i; ++a) {
      ASSAY_UNROLL
      for (int b = 0; b <= j; ++b) {
        ASSAY_UNROLL
        for (int c = 0; c <= k; ++c) {
          if (a + b + c > order) continue;
          visit(index_in_degree(j, k), graded_index(a, b, c), factors[0][i][a] * factors[1][j][b] * factors[2][k][c]);
        }
      }
    }
  }
};

/// Calls visit(i, j, k) for the monomials of one degree.
template <typename Visit>
ASSAY_INLINE void for_each_monomial(int degree, const Visit& visit) {
  ASSAY_UNROLL
  for (int j = 0; j <= degree; ++j) {
    ASSAY_UNROLL
    for (int k = 0; k <= degree - j; ++k) visit(degree - j - k, j, k);
  }
}

/// Multiplies a series of order - 1 by 2 r.h + h^2, in place.
template <typename Real>
ASSAY_INLINE void raise_series(int order, const Vector<Real>& twice_r, Real* series) {
  ASSAY_UNROLL
  for (int degree = order; degree >= 0; --degree) {
    for_each_monomial(degree, [&](int i, int j, int k) {
      Real sum = kEmptySum;
      if (i > 1) sum += series[graded_index(i - 2, j, k)];
      if (j > 1) sum += series[graded_index(i, j - 2, k)];
      if (k > 1) sum += series[graded_index(i, j, k - 2)];
      if (i > 0) sum += twice_r[0] * series[graded_index(i - 1, j, k)];
      if (j > 0) sum += twice_r[1] * series[graded_index(i, j - 1, k)];
      if (k > 0) sum += twice_r[2] * series[graded_index(i, j, k - 1)];
      series[graded_index(i, j, k)] = sum;
    });
  }
}

/// The adjoint of raise_series(): from a density of `order` to one of order - 1.
template <typename Real>
ASSAY_INLINE void lower_density(int order, const Vector<Real>& twice_r, Real* density) {
  ASSAY_UNROLL
  for (int degree = 0; degree < order; ++degree) {
    for_each_monomial(degree, [&](int i, int j, int k) {
      Real sum = kEmptySum;
      if (degree + 2 <= order) {
        sum = density[graded_index(i + 2, j, k)] + density[graded_index(i, j + 2, k)] +
              density[graded_index(i, j, k + 2)];
      }
      density[graded_index(i, j, k)] = sum + twice_r[0] * density[graded_index(i + 1, j, k)] +
                                       twice_r[1] * density[graded_index(i, j + 1, k)] +
                                       twice_r[2] * density[graded_index(i, j, k + 1)];
    });
  }
}

/// (-1)^n / n!
constexpr double series_factor(int n) { return (n % 2 == 0 ? 1 : -1) / factorial(n); }

/// The Taylor series in h of sum_n polynomials[n](r + h) (-1)^n / n! (2 r.h + h^2)^n.
template <typename L, typename Real>
ASSAY_INLINE void sum_series(int order, L l, const Vector<Real>& r,
                             const Real (*polynomials)[monomials_of_degree(L::kMost)], Real* series) {
  const Binomials<L, Real> binomials(l, r);
  const Vector<Real> twice_r = {2 * r[0], 2 * r[1], 2 * r[2]};
  ASSAY_UNROLL
  for (int n = order; n >= 0; --n) {
    raise_series(order - n, twice_r, series);
    const auto scale = static_cast<Real>(series_factor(n));
    binomials.for_each(l, order - n, [&](int monomial, int term, Real factor) {
      series[term] += scale * polynomials[n][monomial] * factor;
    });
  }
}

/// The Taylor series of the potential that a run of auxiliary primitives has at a Hermite Gaussian.
template <typename Order, typename L, typename Stored, typename Real>
ASSAY_INLINE void potential_series(const IntegralTables& tables, Order order, L l, const HermiteGaussian& gaussian,
                                   const AuxRun& run, const AuxPrimitive* primitives, const Stored* multipoles,
                                   Real* series) {
  const int monomials = monomials_of_degree(l.value());
  const auto r = rounded_to<Real>(difference(gaussian.centre, run.centre));
  const Real s = dot(r, r);
  Real far[Order::kMost + 1];
  point_kernel(l.value(), order.value(), s, far);

  Real polynomials[Order::kMost + 1][monomials_of_degree(L::kMost)];
  ASSAY_UNROLL
  for (int n = 0; n <= order.value(); ++n) {
    ASSAY_UNROLL
    for (int monomial = 0; monomial < monomials; ++monomial) polynomials[n][monomial] = 0;
  }
  primitives += run.first_primitive;
  multipoles += run.first_monomial;
  ASSAY_NO_UNROLL
  for (int member = 0; member < run.count; ++member, multipoles += monomials) {
    Real radial[Order::kMost + 1];
    const auto width = static_cast<Real>(gaussian.width + read_only(&primitives[member].width));
    gaussian_kernel(tables, l.value(), order.value(), s, width, far, radial);
    ASSAY_UNROLL
    for (int monomial = 0; monomial < monomials; ++monomial) {
      const auto multipole = static_cast<Real>(read_only(multipoles + monomial));
      ASSAY_UNROLL
      for (int n = 0; n <= order.value(); ++n) polynomials[n][monomial] += multipole * radial[n];
    }
  }
  sum_series(order.value(), l, r, polynomials, series);
}

/// The derivative of sum_t density[t * stride] series[t] by the Hermite Gaussian's centre; the series has one order
/// more.
template <typename Real>
ASSAY_INLINE Point gaussian_gradient(int order, const double* density, int stride, const Real* series) {
  Vector<Real> gradient = {kEmptySum, kEmptySum, kEmptySum};
  ASSAY_UNROLL
  for (int degree = 0; degree <= order; ++degree) {
    for_each_monomial(degree, [&](int i, int j, int k) {
      const auto value = static_cast<Real>(read_only(density + std::int64_t{graded_index(i, j, k)} * stride));
      gradient[0] += static_cast<Real>(i + 1) * value * series[graded_index(i + 1, j, k)];
      gradient[1] += static_cast<Real>(j + 1) * value * series[graded_index(i, j + 1, k)];
      gradient[2] += static_cast<Real>(k + 1) * value * series[graded_index(i, j, k + 1)];
    });
  }
  return {gradient[0], gradient[1], gradient[2]};
}

/// The adjoint of potential_series(): adds what each auxiliary primitive of a bundle feels from a Hermite Gaussian, by
/// monomial.
template <typename Order, typename L, typename Real, int kBundle>
ASSAY_INLINE void add_moments(const IntegralTables& tables, Order order, L l, const HermiteGaussian& gaussian,
                              const Real* density, int stride, const AuxRun& bundle, const AuxPrimitive* primitives,
                              Real (&moments)[kBundle][monomials_of_degree(L::kMost)]) {
  const int monomials = monomials_of_degree(l.value());
  const auto r = rounded_to<Real>(difference(gaussian.centre, bundle.centre));
  const Vector<Real> twice_r = {2 * r[0], 2 * r[1], 2 * r[2]};
  const Real s = dot(r, r);
  Real far[Order::kMost + 1];
  point_kernel(l.value(), order.value(), s, far);

  Real lowered[monomials_up_to(Order::kMost)];
  ASSAY_UNROLL
  for (int t = 0; t < monomials_up_to(order.value()); ++t) lowered[t] = read_only(density + std::int64_t{t} * stride);
  const Binomials<L, Real> binomials(l, r);
  Real polynomials[Order::kMost + 1][monomials_of_degree(L::kMost)];
  ASSAY_UNROLL
  for (int n = 0; n <= order.value(); ++n) {
    ASSAY_UNROLL
    for (int monomial = 0; monomial < monomials; ++monomial) polynomials[n][monomial] = kEmptySum;
    binomials.for_each(l, order.value() - n, [&](int monomial, int term, Real factor) {
      polynomials[n][monomial] += lowered[term] * factor;
    });
    lower_density(order.value() - n, twice_r, lowered);
  }

  ASSAY_UNROLL
  for (int member = 0; member < kBundle; ++member) {
    if (member >= bundle.count) break;
    Real radial[Order::kMost + 1];
    const auto width =
        static_cast<Real>(gaussian.width + read_only(&primitives[bundle.first_primitive + member].width));
    gaussian_kernel(tables, l.value(), order.value(), s, width, far, radial);
    ASSAY_UNROLL
    for (int n = 0; n <= order.value(); ++n) {
      const Real scaled = static_cast<Real>(series_factor(n)) * radial[n];
      ASSAY_UNROLL
      for (int monomial = 0; monomial < monomials; ++monomial) {
        moments[member][monomial] += polynomials[n][monomial] * scaled;
      }
    }
  }
}

}  // namespace assay::kernels::dft
