// Concurrent sums whose result does not depend on the order of their terms.
//
// Each term is first rounded to a multiple of 2^-bits. Sums of such numbers below 2^(53 - bits) are exact in double
// precision, so atomic additions commute. Larger sums are merely rounded as usual.
#pragma once

#include <atomic>
#include <cstdint>

#include "kernels/math/host_device.hpp"

namespace assay::kernels::dft {

/// Fractional bits: matrix elements are exact to 1024, the larger moments and gradients to 8192 and 32768.
enum class Resolution : std::uint8_t { kMatrix = 43, kMoment = 40, kGradient = 38 };

template <Resolution kResolution>
ASSAY_INLINE void add_exact(double& sum, double term) {
  constexpr double kRounder = 1.5 * static_cast<double>(std::int64_t{1} << (52 - static_cast<int>(kResolution)));
  const double rounded = (term + kRounder) - kRounder;
#ifdef __CUDA_ARCH__
  asm volatile("red.global.add.f64 [%0], %1;" ::"l"(__cvta_generic_to_global(&sum)), "d"(rounded));
#else
  std::atomic_ref<double>(sum).fetch_add(rounded, std::memory_order_relaxed);
#endif
}

}  // namespace assay::kernels::dft
