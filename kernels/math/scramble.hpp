#pragma once

#include <cstdint>

#include "kernels/math/host_device.hpp"

namespace assay::kernels {

/// The output function of SplitMix64 (Steele, Lea and Flood, 2014).
ASSAY_INLINE std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

}  // namespace assay::kernels
