// The element types of models, and packs of them as floats.
#pragma once

#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/api/model_operations.hpp"
#include "kernels/math/half.hpp"
#include "kernels/math/host_device.hpp"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

namespace assay::kernels::models {

/// The upper half of a float.
struct BrainFloat {
  std::uint16_t bits;
};

ASSAY_INLINE float widen(float value) { return value; }

ASSAY_INLINE float widen(Half value) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(value.bits));
#else
  return to_float(value);
#endif
}

ASSAY_INLINE float widen(BrainFloat value) {
  const std::uint32_t bits = std::uint32_t{value.bits} << 16U;
#ifdef __CUDA_ARCH__
  return __uint_as_float(bits);
#else
  return std::bit_cast<float>(bits);
#endif
}

/// Rounds to nearest, ties to even.
template <typename T>
ASSAY_INLINE T narrow(float value) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
#ifdef __CUDA_ARCH__
  } else if constexpr (std::is_same_v<T, Half>) {
    return {__half_as_ushort(__float2half_rn(value))};
  } else {
    return {__bfloat16_as_ushort(__float2bfloat16_rn(value))};
#else
  } else if constexpr (std::is_same_v<T, Half>) {
    return to_half(value);
  } else {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    return {static_cast<std::uint16_t>(std::isnan(value) ? 0x7fffU : (bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U)};
#endif
  }
}

/// Calls `visit` with a value of the element type. Host code only.
template <typename Visit>
auto with_type(DataType type, Visit visit) {
  if (type == DataType::kHalf) return visit(Half{});
  if (type == DataType::kBfloat16) return visit(BrainFloat{});
  return visit(float{});
}

template <typename T>
ASSAY_INLINE float get(const void* data, std::int64_t index) {
  return widen(static_cast<const T*>(data)[index]);
}

template <typename T>
ASSAY_INLINE void put(void* data, std::int64_t index, float value) {
  static_cast<T*>(data)[index] = narrow<T>(value);
}

struct Pack {
  float values[kPack];
  ASSAY_INLINE float& operator[](int i) { return values[i]; }
  ASSAY_INLINE float operator[](int i) const { return values[i]; }
};

/// The pack whose element i is formula(i).
template <typename Formula>
ASSAY_INLINE Pack pack_of(Formula formula) {
  Pack pack;
  ASSAY_UNROLL
  for (int i = 0; i < kPack; ++i) pack[i] = formula(i);
  return pack;
}

/// Σ formula(i) over a pack.
template <typename Formula>
ASSAY_INLINE float sum_of(Formula formula) {
  float sum = 0;
  ASSAY_UNROLL
  for (int i = 0; i < kPack; ++i) sum += formula(i);
  return sum;
}

/// A pack as it lies in memory, in whole registers.
template <typename T>
struct __attribute__((aligned(16), may_alias)) Stored {
  std::uint32_t words[kPack * sizeof(T) / 4];
};

/// `index` counts packs in these three.
template <typename T>
ASSAY_INLINE Stored<T> fetch(const void* data, std::int64_t index) {
  return static_cast<const Stored<T>*>(data)[index];
}

template <typename T>
ASSAY_INLINE Pack unpack(const Stored<T>& stored) {
  return pack_of([&](int i) {
    if constexpr (sizeof(T) == 4) {
      float value = 0;
      std::memcpy(&value, &stored.words[i], sizeof(value));
      return value;
    } else {
      return widen(T{static_cast<std::uint16_t>(stored.words[i / 2] >> (16 * (i % 2)))});
    }
  });
}

template <typename T>
ASSAY_INLINE Pack load(const void* data, std::int64_t index) {
  return unpack(fetch<T>(data, index));
}

template <typename T>
ASSAY_INLINE void store(void* data, std::int64_t index, const Pack& pack) {
  Stored<T> stored;
  ASSAY_UNROLL
  for (int i = 0; i < static_cast<int>(sizeof(stored) / 4); ++i) {
    if constexpr (sizeof(T) == 4) {
      std::memcpy(&stored.words[i], &pack.values[i], sizeof(float));
    } else {
      stored.words[i] = narrow<T>(pack[2 * i]).bits | std::uint32_t{narrow<T>(pack[2 * i + 1]).bits} << 16U;
    }
  }
  static_cast<Stored<T>*>(data)[index] = stored;
}

/// On a GPU these two are the hardware's, good to a few units in the last place of a float.
ASSAY_INLINE float exponential(float x) {
#ifdef __CUDA_ARCH__
  return __expf(x);
#else
  return std::exp(x);
#endif
}

ASSAY_INLINE float sigmoid(float x) {
#ifdef __CUDA_ARCH__
  return __fdividef(1, 1 + __expf(-x));
#else
  return 1 / (1 + std::exp(-x));
#endif
}

template <typename Number>
ASSAY_INLINE void add_atomically(Number* sum, Number term) {
#ifdef __CUDA_ARCH__
  using Native = std::conditional_t<std::is_integral_v<Number>, unsigned long long, float>;
  atomicAdd(reinterpret_cast<Native*>(sum), term);
#else
  std::atomic_ref(*sum).fetch_add(term, std::memory_order_relaxed);
#endif
}

ASSAY_INLINE void add_atomically(float* sums, const Pack& terms) {
#if __CUDA_ARCH__ >= 900
  atomicAdd(reinterpret_cast<float4*>(sums), float4{terms[0], terms[1], terms[2], terms[3]});
  atomicAdd(reinterpret_cast<float4*>(sums) + 1, float4{terms[4], terms[5], terms[6], terms[7]});
#else
  ASSAY_UNROLL
  for (int i = 0; i < kPack; ++i) add_atomically(sums + i, terms[i]);
#endif
}

}  // namespace assay::kernels::models
