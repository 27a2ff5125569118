// The instructions for products of 8-bit integers: Ampere's, which do nothing in code for older GPUs, and Hopper's.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cuda/models/launch.cuh"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
#define ASSAY_AMPERE_ASM(...) asm volatile(__VA_ARGS__)
#else
#define ASSAY_AMPERE_ASM(...)
#endif

namespace assay::kernels::models::on_gpu {

/// These two start to copy 16 bytes. Unless they `exist`, nothing is read, and zeros are written.
__device__ inline void copy_through_l1(void* to, const void* from, bool exist) {
  ASSAY_AMPERE_ASM("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
                   "r"(exist ? 16 : 0) : "memory");
}

__device__ inline void copy_past_l1(void* to, const void* from, bool exist) {
  ASSAY_AMPERE_ASM("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
                   "r"(exist ? 16 : 0) : "memory");
}

__device__ inline void commit_copies() { ASSAY_AMPERE_ASM("cp.async.commit_group;" :: : "memory"); }

/// For all but the last kPending groups of this thread.
template <int kPending>
__device__ inline void wait_for_copies() {
  ASSAY_AMPERE_ASM("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

/// Lane 8m + r names row r of matrix m, which has 16 bytes. Lane 4r + t gets bytes 4t to 4t + 3 of row r of each.
__device__ inline void load_matrices(std::uint32_t (&words)[4], const void* row) {
  ASSAY_AMPERE_ASM("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(words[0]), "=r"(words[1]),
                   "=r"(words[2]), "=r"(words[3]) : "r"(shared_address(row)) : "memory");
}

/// sums[16×8] += a[16×32]·b[32×8], where b has a sign. Lane 4r + t has columns 2t and 2t + 1 of rows r and r + 8.
template <bool kSigned>
__device__ inline void multiply_add(int (&sums)[4], const std::uint32_t (&a)[4], std::uint32_t b0, std::uint32_t b1) {
#define ASSAY_MMA(type)                                                                                               \
  ASSAY_AMPERE_ASM("mma.sync.aligned.m16n8k32.row.col.s32." type                                                      \
                   ".s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" : "+r"(sums[0]),         \
                   "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), \
                   "r"(b1))
  if constexpr (kSigned) ASSAY_MMA("s8");
  if constexpr (!kSigned) ASSAY_MMA("u8");
#undef ASSAY_MMA
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/// Makes this thread's finished copies visible to warpgroup products, after the next barrier.
__device__ inline void publish_copies() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// Describes rows of 64 or 128 bytes in shared memory, whose chunks of 16 have changed places as the hardware expects.
template <int kRowBytes>
__device__ inline std::uint64_t describe_rows(const void* first) {
  constexpr std::uint64_t kSwizzle = kRowBytes == 128 ? 1 : 2;
  constexpr std::uint64_t kToRowEight = 8 * kRowBytes / 16;
  return kSwizzle << 62U | kToRowEight << 32U | 1U << 16U | shared_address(first) % (1U << 18U) / 16;
}

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
__device__ inline void wait_for_products() { asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory"); }

/// Starts sums[64×N] += a[64×32]·b[32×N] on four warps. Each has 16 of the rows, in the order of multiply_add().
template <bool kSigned, int kOctets>
__device__ inline void start_product(int (&sums)[kOctets][4], std::uint64_t a, std::uint64_t b) {
#define ASSAY_OCTET(j) "+r"(sums[j][0]), "+r"(sums[j][1]), "+r"(sums[j][2]), "+r"(sums[j][3])
#define ASSAY_OCTETS(j) ASSAY_OCTET(j), ASSAY_OCTET(j + 1), ASSAY_OCTET(j + 2), ASSAY_OCTET(j + 3)
#define ASSAY_FIRST_32                                                                                             \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, " \
  "%24, %25, %26, %27, %28, %29, %30, %31"
#define ASSAY_NEXT_32                                                                                              \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, " \
  "%54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define ASSAY_WGMMA(type)                                                                                      \
  if constexpr (kOctets == 8) {                                                                                \
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k32.s32." type ".s8 {" ASSAY_FIRST_32 "}, %32, %33, 1;"   \
                 : ASSAY_OCTETS(0), ASSAY_OCTETS(4)                                                            \
                 : "l"(a), "l"(b));                                                                            \
  } else {                                                                                                     \
    asm volatile("wgmma.mma_async.sync.aligned.m64n128k32.s32." type ".s8 {" ASSAY_FIRST_32 ", " ASSAY_NEXT_32 \
                 "}, %64, %65, 1;"                                                                             \
                 : ASSAY_OCTETS(0), ASSAY_OCTETS(4), ASSAY_OCTETS(8), ASSAY_OCTETS(12)                         \
                 : "l"(a), "l"(b));                                                                            \
  }
  static_assert(kOctets == 8 || kOctets == 16);
  if constexpr (kSigned) {
    ASSAY_WGMMA("s8")
  } else {
    ASSAY_WGMMA("u8")
  }
#undef ASSAY_WGMMA
#undef ASSAY_NEXT_32
#undef ASSAY_FIRST_32
#undef ASSAY_OCTETS
#undef ASSAY_OCTET
}

#else

__device__ inline void publish_copies() {}

#endif

}  // namespace assay::kernels::models::on_gpu
