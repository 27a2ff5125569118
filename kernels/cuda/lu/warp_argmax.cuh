// Finding the entry of largest magnitude within a warp.
#pragma once

#include <cstdint>

namespace assay::kernels::cuda {

inline constexpr int kLanes = 32;
inline constexpr unsigned kAllLanes = 0xffffffffU;

/// Orders doubles by magnitude, NaN highest. Zero is left free to mean "no candidate".
__device__ inline std::uint64_t magnitude_key(double value) {
  return (static_cast<std::uint64_t>(__double_as_longlong(value)) & 0x7fffffffffffffffULL) + 1;
}

__device__ inline unsigned warp_max(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(kAllLanes, value);
#else
  for (int distance = kLanes / 2; distance > 0; distance /= 2)
    value = max(value, __shfl_xor_sync(kAllLanes, value, distance));
  return value;
#endif
}

/// The first lane that holds the warp's largest key.
__device__ inline int lane_of_largest(std::uint64_t key) {
  const auto high = static_cast<unsigned>(key >> 32U);
  const bool leads = high == warp_max(high);
  const unsigned low = leads ? static_cast<unsigned>(key) : 0U;
  const unsigned largest_low = warp_max(low);
  return __ffs(static_cast<int>(__ballot_sync(kAllLanes, leads && low == largest_low))) - 1;
}

}  // namespace assay::kernels::cuda
