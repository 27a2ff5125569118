// Products of floats on the FP16 tensor cores, from Ampere on. A float is split into two halves, which keep 22 of its
// bits, and a product takes three of the four products of halves.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>

#include "kernels/cuda/dft/primitives.cuh"

namespace assay::kernels::dft::on_cuda {

/// Two neighbouring values.
struct SplitPair {
  std::uint32_t high = 0;
  std::uint32_t low = 0;

  __device__ __forceinline__ SplitPair(float first, float second) : high(rounded(first, second)) {
    const float2 kept =
        __half22float2(__half2_raw{static_cast<std::uint16_t>(high), static_cast<std::uint16_t>(high >> 16U)});
    low = rounded(first - kept.x, second - kept.y);
  }

 private:
  /// Saturates.
  static __device__ __forceinline__ std::uint32_t rounded([[maybe_unused]] float first, [[maybe_unused]] float second) {
    std::uint32_t halves = 0;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.satfinite.f16x2.f32 %0, %1, %2;" : "=r"(halves) : "f"(second), "f"(first));
#endif
    return halves;
  }
};

/// Writes kCount values to a row of kColumns floats, which holds all of its high halves and then all low ones.
template <int kColumns, int kCount>
__device__ __forceinline__ void store_split(float* row, int column, const float (&values)[kCount]) {
  struct alignas(2 * kCount) Halves {
    std::uint32_t pairs[kCount / 2];
  } high, low;
#pragma unroll
  for (int n = 0; n < kCount / 2; ++n) {
    const SplitPair pair(values[2 * n], values[2 * n + 1]);
    high.pairs[n] = pair.high;
    low.pairs[n] = pair.low;
  }
  *reinterpret_cast<Halves*>(row + column / 2) = high;
  *reinterpret_cast<Halves*>(row + (kColumns + column) / 2) = low;
}

/// A warp's 16 x 16 values, as four matrices of 8 x 8. With g = lane / 4 and t = lane % 4, a lane has the values 2t and
/// 2t + 1 of row g of each.
struct SplitFragment {
  std::uint32_t high[4];
  std::uint32_t low[4];

  /// Lane 8m + r names row r of matrix m, in rows that store_split() has written.
  template <int kColumns, bool kTransposed = false>
  static __device__ __forceinline__ SplitFragment load(const float* row, int column) {
    SplitFragment fragment;
    load_matrices<kTransposed>(fragment.high, row + column / 2);
    load_matrices<kTransposed>(fragment.low, row + (kColumns + column) / 2);
    return fragment;
  }

 private:
  template <bool kTransposed>
  static __device__ __forceinline__ void load_matrices([[maybe_unused]] std::uint32_t (&words)[4],
                                                       [[maybe_unused]] const float* row) {
#if __CUDA_ARCH__ >= 800
    const auto address = static_cast<unsigned>(__cvta_generic_to_shared(row));
    if constexpr (kTransposed) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"(address)
                   : "memory");
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"(address)
                   : "memory");
    }
#endif
  }
};

/// c += a * b^T, in two halves of 8 columns that lie as in mma(). Matrix m of a has the rows from 8 (m % 2) and the k
/// from 8 (m / 2), and matrix m of b the other way round.
__device__ __forceinline__ void mma([[maybe_unused]] float (&c)[2][4], [[maybe_unused]] const SplitFragment& a,
                                    [[maybe_unused]] const SplitFragment& b) {
#if __CUDA_ARCH__ >= 800
  const auto add = [&](const std::uint32_t (&left)[4], const std::uint32_t (&right)[4]) {
#pragma unroll
    for (int n = 0; n < 2; ++n) {
      asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
          : "+f"(c[n][0]), "+f"(c[n][1]), "+f"(c[n][2]), "+f"(c[n][3])
          : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[2 * n]), "r"(right[2 * n + 1]));
    }
  };
  add(a.low, b.high);
  add(a.high, b.low);
  add(a.high, b.high);
#endif
}

/// The tensor cores round toward zero, which a long sum would gather. Here they only make its terms.
__device__ __forceinline__ void mma_to_nearest(float (&c)[2][4], const SplitFragment& a, const SplitFragment& b) {
  float term[2][4] = {};
  mma(term, a, b);
#pragma unroll
  for (int n = 0; n < 8; ++n) c[n / 4][n % 4] += term[n / 4][n % 4];
}

}  // namespace assay::kernels::dft::on_cuda
