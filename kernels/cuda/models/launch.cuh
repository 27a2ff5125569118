// Launches that overlap the end of the kernel before them (programmatic dependent launch, from sm_90 on).
#pragma once

#include "kernels/cuda/check.hpp"

namespace assay::kernels::models::on_gpu {

inline constexpr unsigned kAllLanes = 0xffffffffU;
inline constexpr int kWarp = 32;

/// Every kernel calls this before it touches anything that an earlier kernel may still be using.
__device__ inline void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Over the lanes whose numbers differ only in the bits from `lowest` to below `end`; both are powers of two.
__device__ inline float sum_over_lanes(float value, int lowest = 1, int end = kWarp) {
  for (int step = lowest; step < end; step *= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

__device__ inline float max_over_lanes(float value) {
  for (int step = 1; step < kWarp; step *= 2) value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, step));
  return value;
}

/// A warp, or a whole block of kThreads.
template <int kThreads>
struct Team {
  static constexpr int kSize = kThreads;
  int lane = static_cast<int>(threadIdx.x % kThreads);

  [[nodiscard]] __device__ float sum(float value) const {
    return reduce(value, 0, [](float x) { return sum_over_lanes(x); });
  }
  [[nodiscard]] __device__ float max(float value) const {
    return reduce(value, -INFINITY, [](float x) { return max_over_lanes(x); });
  }

 private:
  template <typename OverLanes>
  [[nodiscard]] __device__ float reduce(float value, float neutral, OverLanes over_lanes) const {
    value = over_lanes(value);
    if constexpr (kThreads > kWarp) {
      __shared__ float of_warps[kThreads / kWarp];
      __syncthreads();
      if (lane % kWarp == 0) of_warps[lane / kWarp] = value;
      __syncthreads();
      value = over_lanes(lane % kWarp < kThreads / kWarp ? of_warps[lane % kWarp] : neutral);
    }
    return value;
  }
};

/// As 90 for sm_90. Code for an older architecture lacks the newer instructions, whatever it runs on.
template <auto kKernel>
int compiled_architecture() {
  static const int kArchitecture = [] {
    cudaFuncAttributes attributes{};
    cuda::check(cudaFuncGetAttributes(&attributes, kKernel), "loading a model's kernel");
    return attributes.ptxVersion;
  }();
  return kArchitecture;
}

template <int kAlignment = 16>
__device__ std::byte* shared_bytes() {
  // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): shared memory has no other spelling.
  extern __shared__ __align__(kAlignment) std::byte bytes[];
  return bytes;
}

__device__ inline unsigned shared_address(const void* data) {
  return static_cast<unsigned>(__cvta_generic_to_shared(data));
}

struct Blocks {
  unsigned count;
  unsigned threads;
  int shared_bytes = 0;
};

template <auto kKernel, typename... Arguments>
void launch(const Blocks& blocks, Stream& stream, const Arguments&... arguments) {
  const bool waits = compiled_architecture<kKernel>() >= 90;
  if (blocks.count == 0) return;
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{blocks.count,         blocks.threads, static_cast<std::size_t>(blocks.shared_bytes),
                                  cuda::native(stream), &overlap,       waits ? 1U : 0U};
  cuda::check(cudaLaunchKernelEx(&config, kKernel, arguments...), "a model's kernel");
}

/// Kernels share a multiprocessor only if they divide its memory alike between shared memory and the L1 cache.
template <auto kKernel, typename... Arguments>
void launch_beside_others(const Blocks& blocks, Stream& stream, const Arguments&... arguments) {
  static const cudaError_t kSet =
      cudaFuncSetAttribute(kKernel, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared);
  cuda::check(kSet, "giving a model's kernel its shared memory");
  launch<kKernel>(blocks, stream, arguments...);
}

inline unsigned blocks_for(std::int64_t items, int per_block) {
  return static_cast<unsigned>((items + per_block - 1) / per_block);
}

}  // namespace assay::kernels::models::on_gpu
