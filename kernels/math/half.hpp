// IEEE 754 binary16 as a storage type, with the host's conversions. The GPU converts in hardware, to the same bits.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace assay::kernels {

struct Half {
  std::uint16_t bits;
};

/// Scaling by 2^-112 turns a float's exponent bias (127) into a half's (15).
inline constexpr float kHalfRebias = 0x1p-112F;
inline constexpr std::uint32_t kHalfDroppedBits = 13;
inline constexpr std::uint32_t kHalfInfinity = 0x7c00;
inline constexpr std::uint32_t kHalfSign = 0x8000;

/// Rounds to nearest, ties to even.
inline Half to_half(float value) {
  const float magnitude = std::fabs(value);
  std::uint32_t bits = std::isnan(value) ? kHalfSign - 1 : kHalfInfinity;
  if (magnitude < 0x1p-14F) {
    bits = static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  } else if (magnitude < 0x1p16F) {
    const auto wide = std::bit_cast<std::uint32_t>(magnitude * kHalfRebias);
    const std::uint32_t odd = (wide >> kHalfDroppedBits) & 1U;
    bits = (wide + 0xfffU + odd) >> kHalfDroppedBits;
  }
  return {static_cast<std::uint16_t>(std::signbit(value) ? bits | kHalfSign : bits)};
}

inline float to_float(Half value) {
  const std::uint32_t bits = value.bits & (kHalfSign - 1);
  const std::uint32_t wide = bits << kHalfDroppedBits;
  const float magnitude =
      bits < kHalfInfinity ? std::bit_cast<float>(wide) / kHalfRebias : std::bit_cast<float>(wide | 0x7f800000U);
  return (value.bits & kHalfSign) != 0 ? -magnitude : magnitude;
}

}  // namespace assay::kernels
