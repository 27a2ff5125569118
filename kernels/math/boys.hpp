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
inline constexpr int kBoysTaylorOrder = 5;

/// Beyond this T, exp(-T) is lost in the integrals of order n, and two Gaussians act as point multipoles.
constexpr int far_field_start(int n) { return 28 + 2 * n; }

/// One load per evaluation: recomputing the other Taylor coefficients costs less than fetching them.
struct alignas(16) BoysNode {
  double highest;  ///< F_(n + kBoysTaylorOrder)
  double decay;    ///< exp(-T)
};

/// The constant tables of the integrals, as one block that is copied to the device.
struct IntegralTables {
  static constexpr int kNodes = far_field_start(kMaxBoysOrder) * kBoysNodesPerUnit + 1;

  std::array<std::array<BoysNode, kNodes>, kMaxBoysOrder + 1> boys{};
  HarmonicTable harmonics = kHarmonics;

  /// F_n = exp(-T) sum_k (2T)^k / ((2n + 1) ... (2n + 2k + 1)) at the highest order, then the downward recursion.
  IntegralTables() {
    for (int node = 0; node < kNodes; ++node) {
      const double t = static_cast<double>(node) / kBoysNodesPerUnit;
      const double decay = std::exp(-t);
      const int top = kMaxBoysOrder + kBoysTaylorOrder;
      double term = decay / (2 * top + 1);
      double value = term;
      for (int k = 1; term > 1e-18 * value; ++k) {
        term *= 2 * t / (2 * (top + k) + 1);
        value += term;
      }
      for (int n = top; n >= kBoysTaylorOrder; --n) {
        boys[n - kBoysTaylorOrder][node] = {value, decay};
        value = (2 * t * value + decay) / (2 * n - 1);
      }
    }
  }
};

/// out[k] = F_(lowest + k)(t) for k up to `more`, for t below far_field_start(lowest + more).
ASSAY_INLINE void boys(const IntegralTables& tables, int lowest, int more, double t, double* out) {
  const int top = lowest + more;
  const double rounded = t * kBoysNodesPerUnit + kIntegerRounder;
  const double twice_node = (rounded - kIntegerRounder) * (2.0 / kBoysNodesPerUnit);
  const double step = 0.5 * twice_node - t;
  const BoysNode node = read_only(&tables.boys[top][low_word(rounded)]);

  // F_n(t) = sum_k F_(n+k)(node) step^k / k!, and likewise exp(step).
  double at_node = node.highest;
  double value = at_node;
  double growth = 1 + step * (1.0 / (kBoysTaylorOrder + 1));
  ASSAY_UNROLL
  for (int k = kBoysTaylorOrder; k > 0; --k) {
    const double fraction = step * (1.0 / k);
    at_node = (twice_node * at_node + node.decay) * (1.0 / (2 * (top + k) - 1));
    value = value * fraction + at_node;
    growth = growth * fraction + 1;
  }
  const double decay = node.decay * growth;
  out[more] = value;
  ASSAY_UNROLL
  for (int k = more; k > 0; --k) out[k - 1] = (2 * t * out[k] + decay) * (1.0 / (2 * (lowest + k) - 1));
}

/// out[k] = (-d/ds)^(lowest + k) of 1 / sqrt(s), for k up to `more`.
ASSAY_INLINE void point_kernel(int lowest, int more, double s, double* out) {
  double value = inverse_sqrt(s);
  const double inverse = value * value;
  ASSAY_UNROLL
  for (int n = 0; n < lowest; ++n) value *= (n + 0.5) * inverse;
  out[0] = value;
  ASSAY_UNROLL
  for (int k = 0; k < more; ++k) out[k + 1] = out[k] * ((lowest + k + 0.5) * inverse);
}

/// The same derivatives of erf(sqrt(s / width)) / sqrt(s): the energy of two unit Gaussians at a squared distance s,
/// whose widths add up to `width`. `far` is point_kernel()'s result.
ASSAY_INLINE void gaussian_kernel(const IntegralTables& tables, int lowest, int more, double s, double width,
                                  const double* far, double* out) {
  if (s >= far_field_start(lowest + more) * width) {
    ASSAY_UNROLL
    for (int k = 0; k <= more; ++k) out[k] = far[k];
    return;
  }
  const double root = inverse_sqrt(width);
  const double exponent = root * root;
  boys(tables, lowest, more, exponent * s, out);
  double scale = 2 * std::numbers::inv_sqrtpi * root;
  ASSAY_UNROLL
  for (int n = 0; n < lowest; ++n) scale *= exponent;
  ASSAY_UNROLL
  for (int k = 0; k <= more; ++k) {
    out[k] *= scale;
    scale *= exponent;
  }
}

}  // namespace assay::kernels::dft
