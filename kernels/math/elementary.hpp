// Elementary functions for inner loops, without the special cases of the library's versions.
#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "kernels/api/dft_basis.hpp"
#include "kernels/math/host_device.hpp"

namespace assay::kernels::dft {

template <typename Real>
inline constexpr bool kIsFloat = std::is_same_v<Real, float>;

/// Adding this rounds to an integer, which then stands in the low word.
template <typename Real>
inline constexpr Real kIntegerRounder = kIsFloat<Real> ? 0x1.8p23 : 0x1.8p52;

/// The start of a sum. Unlike +0.0, it lets the compiler drop the first addition.
inline constexpr double kEmptySum = -0.0;

ASSAY_INLINE int low_word(double x) {
#ifdef __CUDA_ARCH__
  return __double2loint(x);
#else
  return static_cast<int>(std::bit_cast<std::int64_t>(x));
#endif
}

ASSAY_INLINE int low_word(float x) {
#ifdef __CUDA_ARCH__
  return __float_as_int(x) & 0xffff;
#else
  return std::bit_cast<int>(x) & 0xffff;
#endif
}

/// A load from memory that the kernel does not write.
template <std::floating_point Real>
ASSAY_INLINE Real read_only(const Real* address) {
#ifdef __CUDA_ARCH__
  return __ldg(address);
#else
  return *address;
#endif
}

/// The same for two adjacent doubles or floats, such as a Primitive.
template <typename Pair>
  requires(std::is_class_v<Pair> && sizeof(Pair) == alignof(Pair))
ASSAY_INLINE Pair read_only(const Pair* address) {
#ifdef __CUDA_ARCH__
  const auto value = __ldg(reinterpret_cast<const std::conditional_t<sizeof(Pair) == 16, double2, float2>*>(address));
  return {value.x, value.y};
#else
  return *address;
#endif
}

/// For normal, positive x.
ASSAY_INLINE double inverse_sqrt(double x) {
#ifdef __CUDA_ARCH__
  double y;
  asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
  const double error = fma(-x * y, y, 1.0);
  return fma(y * error, fma(0.375, error, 0.5), y);
#else
  return 1 / std::sqrt(x);
#endif
}

ASSAY_INLINE float inverse_sqrt(float x) {
#ifdef __CUDA_ARCH__
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return 1 / std::sqrt(x);
#endif
}

/// A Chebyshev fit of 2^f on [-1/2, 1/2], by ascending power.
ASSAY_CONSTANT double kPowerOfTwoFit[] = {1.0000000000000135,    0.6931471805599462,     0.2402265069564034,
                                          0.05550410866465167,   0.009618129193934313,   0.0013333558200794592,
                                          0.0001540343375125101, 1.5252672924850737e-05, 1.325964524488711e-06,
                                          1.0205905413765595e-07};

/// exp(-exponent * r2) to 2e-14, for products from 0 to 1e9, as 2^n 2^f.
ASSAY_INLINE double gaussian(double exponent, double r2) {
  const double power = exponent * (-std::numbers::log2e * r2);
  const double rounded = power + kIntegerRounder<double>;
  const double f = power - (rounded - kIntegerRounder<double>);
  const double f2 = f * f;
  const double* c = kPowerOfTwoFit;
  const double even = c[0] + f2 * (c[2] + f2 * (c[4] + f2 * (c[6] + f2 * c[8])));
  const double odd = c[1] + f2 * (c[3] + f2 * (c[5] + f2 * (c[7] + f2 * c[9])));
  const double mantissa = even + f * odd;
  const int n = low_word(rounded) < -500 ? -500 : low_word(rounded);
#ifdef __CUDA_ARCH__
  return __hiloint2double(__double2hiint(mantissa) + n * (1 << 20), __double2loint(mantissa));
#else
  return std::bit_cast<double>(std::bit_cast<std::int64_t>(mantissa) + n * (std::int64_t{1} << 52));
#endif
}

ASSAY_INLINE float gaussian(float exponent, float r2) {
  const float power = exponent * (-std::numbers::log2e_v<float> * r2);
#ifdef __CUDA_ARCH__
  float value;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(power));
  return value;
#else
  return power < -120 ? 0 : std::exp2(power);
#endif
}

template <typename Real = double>
ASSAY_INLINE Vector<Real> difference(const Vector<Real>& a, const Vector<Real>& b) {
  return {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
}

template <typename Real = double>
ASSAY_INLINE Real dot(const Vector<Real>& a, const Vector<Real>& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

template <typename Real>
ASSAY_INLINE Vector<Real> rounded_to(const Point& point) {
  return {static_cast<Real>(point[0]), static_cast<Real>(point[1]), static_cast<Real>(point[2])};
}

constexpr double factorial(int n) {
  double product = 1;
  for (int k = 2; k <= n; ++k) product *= k;
  return product;
}

}  // namespace assay::kernels::dft
