// Modified spherical Bessel functions of the first kind, scaled so as to stay in range: exp(-z) i_n(z) / z^n.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>

#include "kernels/math/host_device.hpp"

namespace assay::kernels::dft {

/// i_n(z) / z^n = sum_k (z^2 / 2)^k / (k! (2n + 2k + 1)!!).
ASSAY_HD inline double bessel_series(int n, double z) {
  double inverse = 1;
  for (int k = 1; k <= n; ++k) inverse *= 2 * k + 1;
  double term = 1 / inverse;
  double sum = term;
  for (int k = 1; term > 1e-17 * sum; ++k) {
    term *= z * z / (2 * k * (2 * (n + k) + 1));
    sum += term;
  }
  return sum;
}

/// Orders 0 to `highest`, at least 1. b_(n-1) = (2n + 1) b_n + z^2 b_(n+1) is stable downwards, and for large z
/// upwards.
template <std::size_t kSize>
ASSAY_HD void scaled_bessel(int highest, double z, std::array<double, kSize>& b) {
  constexpr double kLarge = 18;  // exp(-2z) is lost in rounding.
  if (z > kLarge) {
    const double inverse = 1 / z;
    b[0] = inverse / 2;
    b[1] = b[0] * (1 - inverse) * inverse;
    for (int n = 1; n < highest; ++n) b[n + 1] = (b[n - 1] - (2 * n + 1) * b[n]) * inverse * inverse;
    return;
  }
  const double scale = std::exp(-z);
  b[highest] = scale * bessel_series(highest, z);
  b[highest - 1] = scale * bessel_series(highest - 1, z);
  for (int n = highest - 1; n > 0; --n) b[n - 1] = (2 * n + 1) * b[n] + z * z * b[n + 1];
}

}  // namespace assay::kernels::dft
