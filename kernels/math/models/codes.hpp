// Packs of 8-bit codes, and the scales that give them their values.
#pragma once

#include "kernels/api/model_quantisation.hpp"
#include "kernels/math/models/elements.hpp"
#include "kernels/math/small_float.hpp"

#ifdef __CUDACC__
#include <cuda_fp8.h>
#endif

namespace assay::kernels::models {

/// A pack as it lies in memory.
struct __attribute__((aligned(8), may_alias)) Codes {
  std::uint32_t words[2];
  ASSAY_INLINE std::uint32_t operator[](int i) const { return words[i / 4] >> (8 * (i % 4)) & 0xffU; }
};

/// The pack whose code i is the lowest byte of formula(i).
template <typename Formula>
ASSAY_INLINE Codes codes_of(Formula formula) {
  Codes codes{};
  ASSAY_UNROLL
  for (int word = 0; word < 2; ++word) {
    const int i = 4 * word;
#ifdef __CUDA_ARCH__
    codes.words[word] = __byte_perm(__byte_perm(formula(i), formula(i + 1), 0x40),
                                    __byte_perm(formula(i + 2), formula(i + 3), 0x40), 0x5410);
#else
    for (int byte = 0; byte < 4; ++byte) codes.words[word] |= (formula(i + byte) & 0xffU) << (8 * byte);
#endif
  }
  return codes;
}

ASSAY_INLINE Codes& codes_at(void* data, std::int64_t index) { return static_cast<Codes*>(data)[index]; }
ASSAY_INLINE Codes codes_at(const void* data, std::int64_t index) { return static_cast<const Codes*>(data)[index]; }

/// For the CPU, and for code that is compiled for GPUs before Ada.
__attribute__((noinline)) ASSAY_HD inline std::uint32_t fp8_code(float value, DataType type) {
  return type == DataType::kFloat8E5M2 ? Float8E5M2(value).bits() : Float8E4M3(value).bits();
}

__attribute__((noinline)) ASSAY_HD inline float fp8_value(std::uint32_t code, DataType type) {
  const auto bits = static_cast<std::uint8_t>(code);
  return static_cast<float>(type == DataType::kFloat8E5M2 ? static_cast<double>(Float8E5M2::from_bits(bits))
                                                          : static_cast<double>(Float8E4M3::from_bits(bits)));
}

/// Rounds to the nearest, ties to even, and saturates.
ASSAY_INLINE Codes to_fp8(const Pack& x, DataType type) {
#if __CUDA_ARCH__ >= 890
  const auto two = [&](int i) -> std::uint32_t {
    const float2 values{x[i], x[i + 1]};
    return type == DataType::kFloat8E5M2 ? __nv_cvt_float2_to_fp8x2(values, __NV_SATFINITE, __NV_E5M2)
                                         : __nv_cvt_float2_to_fp8x2(values, __NV_SATFINITE, __NV_E4M3);
  };
  return {{two(0) | two(2) << 16U, two(4) | two(6) << 16U}};
#else
  return codes_of([&](int i) { return fp8_code(x[i], type); });
#endif
}

ASSAY_INLINE Pack from_e4m3(const Codes& codes) {
  return pack_of([&](int i) {
#if __CUDA_ARCH__ >= 890
    const __half2_raw two = __nv_cvt_fp8x2_to_halfraw2(codes.words[i / 4] >> (16 * (i / 2 % 2)), __NV_E4M3);
    return widen(Half{i % 2 == 0 ? two.x : two.y});
#else
    return fp8_value(codes[i], DataType::kFloat8E4M3);
#endif
  });
}

ASSAY_INLINE Pack from_integers(const Codes& codes, DataType type) {
  const int sign_bit = type == DataType::kInt8 ? 0x80 : 0;
#ifdef __CUDA_ARCH__
  // A byte in the lowest bits of 2²³ adds its value. That spares a conversion, which is slow.
  return pack_of([&](int i) {
    const std::uint32_t bits = __byte_perm(codes.words[i / 4] ^ sign_bit * 0x01010101U, 0x4b000000, 0x7440 + i % 4);
    return __uint_as_float(bits) - (0x1p23F + static_cast<float>(sign_bit));
  });
#else
  return pack_of([&](int i) { return static_cast<float>((static_cast<int>(codes[i]) ^ sign_bit) - sign_bit); });
#endif
}

/// The value of the code 1.
ASSAY_INLINE float step_of(const Coding& coding) { return coding.scale->bound / coding.largest_code(); }

/// Keeps the largest of the magnitudes that a thread sees, and then raises a scale's to it.
class Maximum {
 public:
  ASSAY_INLINE explicit Maximum(Scale* scale) : scale_(scale) {
#ifdef __CUDA_ARCH__
    known_ = scale->largest;  // It may be out of date, which costs only a needless atomic.
#else
    known_ = std::atomic_ref(scale->largest).load(std::memory_order_relaxed);
#endif
  }

  ASSAY_INLINE void see(float magnitude) { largest_ = fmaxf(largest_, magnitude); }

  /// For all members of a team together, or for one thread alone.
  template <typename Team>
  ASSAY_INLINE void record(const Team& team) {
    largest_ = team.max(largest_);
    if (team.lane == 0) record();
  }

  ASSAY_INLINE void record() const {
    if (largest_ <= known_) return;
#ifdef __CUDA_ARCH__
    atomicMax(reinterpret_cast<int*>(&scale_->largest), __float_as_int(largest_));  // Positive floats sort as integers.
#else
    const std::atomic_ref shared(scale_->largest);
    for (float seen = known_; seen < largest_;) {
      if (shared.compare_exchange_weak(seen, largest_, std::memory_order_relaxed)) return;
    }
#endif
  }

 private:
  Scale* scale_;
  float known_;
  float largest_ = 0;
};

template <typename T, typename Team>
ASSAY_INLINE void apply_row(const Rescale& op, std::int64_t row, const Team& team) {
  constexpr float kLeastBound = 1e-18F;  // A tensor of zeros must not give 0/0.
  constexpr float kMantissa = 1.75F;     // Of the largest codes of both formats.
  Scale& scale = op.scales[row];
  float* history = op.history + row * op.length;
  float largest = 0;
  for (int at = team.lane; at < op.length; at += Team::kSize) {
    if (at == op.place) history[at] = scale.largest;
    largest = fmaxf(largest, history[at]);
  }
  largest = team.max(largest);
  if (team.lane > 0 || (largest == 0 && scale.bound > 0)) return;  // An idle expert keeps its bounds.
  largest = fmaxf(largest, kLeastBound);
  if (op.for_fp8 && largest < INFINITY) {
    int exponent = 0;
    frexpf(largest / kMantissa, &exponent);
    largest = ldexpf(2 * kMantissa, exponent);
  }
  scale = {largest, 0};
}

}  // namespace assay::kernels::models
