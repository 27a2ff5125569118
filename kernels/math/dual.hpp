// Forward-mode differentiation: a value with its derivatives by kVariables inputs.
#pragma once

#include <array>
#include <cmath>

#include "kernels/math/host_device.hpp"

namespace assay::kernels::dft {

template <int kVariables>
struct Dual {
  double value = 0;
  std::array<double, kVariables> slopes{};

  static ASSAY_INLINE Dual variable(double value, int index) {
    Dual result = {value};
    result.slopes[index] = 1;
    return result;
  }

  /// f(x), given f and f' at this value.
  [[nodiscard]] ASSAY_INLINE Dual chain(double result, double slope) const {
    Dual out = {result};
    for (int n = 0; n < kVariables; ++n) out.slopes[n] = slope * slopes[n];
    return out;
  }

  friend ASSAY_INLINE Dual operator+(Dual a, const Dual& b) {
    a.value += b.value;
    for (int n = 0; n < kVariables; ++n) a.slopes[n] += b.slopes[n];
    return a;
  }
  friend ASSAY_INLINE Dual operator*(const Dual& a, const Dual& b) {
    return a.chain(a.value * b.value, b.value) + b.chain(0, a.value);
  }
  friend ASSAY_INLINE Dual operator/(const Dual& a, const Dual& b) { return a * (1 / b); }
  friend ASSAY_INLINE Dual operator+(double a, const Dual& b) { return b.chain(a + b.value, 1); }
  friend ASSAY_INLINE Dual operator*(double a, const Dual& b) { return b.chain(a * b.value, a); }
  friend ASSAY_INLINE Dual operator/(double a, const Dual& b) {
    const double inverse = 1 / b.value;
    return b.chain(a * inverse, -a * inverse * inverse);
  }

  friend ASSAY_INLINE Dual sqrt(const Dual& x) {
    const double root = std::sqrt(x.value);
    return x.chain(root, 0.5 / root);
  }
  friend ASSAY_INLINE Dual cbrt(const Dual& x) {
    const double root = std::cbrt(x.value);
    return x.chain(root, 1 / (3 * root * root));
  }
  friend ASSAY_INLINE Dual log1p(const Dual& x) { return x.chain(std::log1p(x.value), 1 / (1 + x.value)); }
  friend ASSAY_INLINE Dual expm1(const Dual& x) {
    const double result = std::expm1(x.value);
    return x.chain(result, result + 1);
  }
};

}  // namespace assay::kernels::dft
