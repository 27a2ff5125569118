// Marks formulas that are written once and compiled for both backends.
#pragma once

#ifdef __CUDACC__
#define ASSAY_HD __host__ __device__
#define ASSAY_INLINE __host__ __device__ __forceinline__
#else
#define ASSAY_HD
#define ASSAY_INLINE inline __attribute__((always_inline))
#endif

// ASSAY_CONSTANT keeps a table where an instruction can read it; a literal double would cost two moves at each use.
#ifdef __CUDA_ARCH__
#define ASSAY_CONSTANT static __constant__
#define ASSAY_UNROLL _Pragma("unroll")
#define ASSAY_NO_UNROLL _Pragma("unroll 1")
#else
#define ASSAY_CONSTANT static constexpr
#define ASSAY_UNROLL
#define ASSAY_NO_UNROLL
#endif
