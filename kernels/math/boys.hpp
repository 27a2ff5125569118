// The Boys function F_n(T) = integral of t^2n exp(-T t^2) over [0, 1], and the Coulomb kernel that it gives.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "kernels/api/dft_integrals.hpp"
#include "kernels/math/elementary.hpp"
#include "kernels/math/harmonics.hpp"

namespace assay::kernels::dft {

inline constexpr int kMaxBoysOrder = kMaxHermiteOrder + 1 + kMaxAuxiliaryL;
inline constexpr int kBoysNodesPerUnit = 16;

template <typename Real>
inline constexpr int kBoysTaylorOrder = kIsFloat<Real> ? 3 : 5;

/// Beyond this T, exp(-T) is lost in the integrals of order n, and two Gaussians act as point multipoles.
template <typename Real = double>
constexpr int far_field_start(int n) {
  return (kIsFloat<Real> ? 16 : 28) + 2 * n;
}

/// One load per evaluation: recomputing the other Taylor coefficients costs less than fetching them.
template <typename Real>
struct alignas(2 * sizeof(Real)) BoysNode {
  Real highest;  ///< F_(n + kBoysTaylorOrder)
  Real decay;    ///< exp(-T)
};

template <typename Real>
struct BoysTable {
  static constexpr int kNodes = far_field_start<Real>(kMaxBoysOrder) * kBoysNodesPerUnit + 1;

  std::array<std::array<BoysNode<Real>, kNodes>, kMaxBoysOrder + 1> boys{};

  /// F_n = exp(-T) sum_k (2T)^k / ((2n + 1) ... (2n + 2k + 1)) at the highest order, then the downward recursion.
  BoysTable() {
    for (int node = 0; node < kNodes; ++node) {
      const double t = static_cast<double>(node) / kBoysNodesPerUnit;
      const double decay = std::exp(-t);
      const int top = kMaxBoysOrder + kBoysTaylorOrder<Real>;
      double term = decay / (2 * top + 1);
      double value = term;
      for (int k = 1; term > 1e-18 * value; ++k) {
        term *= 2 * t / (2 * (top + k) + 1);
        value += term;
      }
      for (int n = top; n >= kBoysTaylorOrder<Real>; --n) {
        boys[n - kBoysTaylorOrder<Real>][node] = {static_cast<Real>(value), static_cast<Real>(decay)};
        value = (2 * t * value + decay) / (2 * n - 1);
      }
    }
  }
};

/// The constant tables of the integrals, as one block that is copied to the device.
struct IntegralTables : BoysTable<double>, BoysTable<float> {
  HarmonicTable harmonics = kHarmonics;
};

/// out[k] = F_(lowest + k)(t) for k up to `more`, for t below far_field_start(lowest + more).
template <typename Real>
ASSAY_INLINE void boys(const IntegralTables& tables, int lowest, int more, Real t, Real* out) {
  const auto one_over = [](int n) { return Real{1} / static_cast<Real>(n); };
  const int top = lowest + more;
  const Real rounded = t * kBoysNodesPerUnit + kIntegerRounder<Real>;
  const Real twice_node = (rounded - kIntegerRounder<Real>)*one_over(kBoysNodesPerUnit / 2);
  const Real step = Real{0.5} * twice_node - t;
  const BoysNode<Real> node = read_only(&static_cast<const BoysTable<Real>&>(tables).boys[top][low_word(rounded)]);

  // F_n(t) = sum_k F_(n+k)(node) step^k / k!, and likewise exp(step).
  Real at_node = node.highest;
  Real value = at_node;
  Real growth = 1 + step * one_over(kBoysTaylorOrder<Real> + 1);
  ASSAY_UNROLL
  for (int k = kBoysTaylorOrder<Real>; k > 0; --k) {
    const Real fraction = step * one_over(k);
    at_node = (twice_node * at_node + node.decay) * one_over(2 * (top + k) - 1);
    value = value * fraction + at_node;
    growth = growth * fraction + 1;
  }
  const Real decay = node.decay * growth;
  out[more] = value;
  ASSAY_UNROLL
  for (int k = more; k > 0; --k) out[k - 1] = (2 * t * out[k] + decay) * one_over(2 * (lowest + k) - 1);
}

/// out[k] = (-d/ds)^(lowest + k) of 1 / sqrt(s), for k up to `more`.
template <typename Real>
ASSAY_INLINE void point_kernel(int lowest, int more, Real s, Real* out) {
  Real value = inverse_sqrt(s);
  const Real inverse = value * value;
  ASSAY_UNROLL
  for (int n = 0; n < lowest; ++n) value *= (n + Real{0.5}) * inverse;
  out[0] = value;
  ASSAY_UNROLL
  for (int k = 0; k < more; ++k) out[k + 1] = out[k] * ((lowest + k + Real{0.5}) * inverse);
}

/// The same derivatives of erf(sqrt(s / width)) / sqrt(s): the energy of two unit Gaussians at a squared distance s,
/// whose widths add up to `width`. `far` is point_kernel()'s result.
template <typename Real>
ASSAY_INLINE void gaussian_kernel(const IntegralTables& tables, int lowest, int more, Real s,
                                  std::type_identity_t<Real> width, const Real* far, Real* out) {
  if (s >= far_field_start<Real>(lowest + more) * width) {
    ASSAY_UNROLL
    for (int k = 0; k <= more; ++k) out[k] = far[k];
    return;
  }
  const Real root = inverse_sqrt(width);
  const Real exponent = root * root;
  boys(tables, lowest, more, exponent * s, out);
  Real scale = 2 * std::numbers::inv_sqrtpi_v<Real> * root;
  ASSAY_UNROLL
  for (int n = 0; n < lowest; ++n) scale *= exponent;
  ASSAY_UNROLL
  for (int k = 0; k <= more; ++k) {
    out[k] *= scale;
    scale *= exponent;
  }
}

}  // namespace assay::kernels::dft
