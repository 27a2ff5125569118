// A product in steps of 16 along k, whose operands come into shared memory two steps before their use.
#pragma once

#include <cuda_pipeline.h>

#include "kernels/cuda/dft/warp_product.cuh"

namespace assay::kernels::dft::on_cuda {

inline constexpr int kPipelineStages = 3;

/// Calls fetch(step, stage) for each step in turn, and use(stage, first k) for its two halves when it has arrived.
template <typename Stage, typename Fetch, typename Use>
__device__ __forceinline__ void run_pipeline(int steps, const Fetch& fetch, const Use& use) {
  auto& stages = dynamic_shared<Stage[kPipelineStages]>();
  const auto start = [&](int step, int stage) {
    if (step < steps) fetch(step, stages[stage]);
    __pipeline_commit();
  };
#pragma unroll
  for (int step = 0; step < kPipelineStages - 1; ++step) start(step, step);
#pragma unroll 1
  for (int step = 0, stage = 0; step < steps; ++step, stage = (stage + 1) % kPipelineStages) {
    __pipeline_wait_prior(kPipelineStages - 2);
    __syncthreads();
    use(stages[stage], 0);
    start(step + kPipelineStages - 1, (stage + kPipelineStages - 1) % kPipelineStages);
    use(stages[stage], kStepDepth / 2);
  }
}

template <typename Stage, typename... Arguments>
void launch_pipelined(void (*kernel)(Arguments...), dim3 grid, int warps, Launcher& launcher,
                      const std::type_identity_t<Arguments>&... arguments) {
  constexpr std::size_t kBytes = kPipelineStages * sizeof(Stage);
  allow_shared_memory(kernel, kBytes);
  kernel<<<grid, warps * kWarp, kBytes, launcher.stream()>>>(arguments...);
  check_launch("an exchange product");
}

}  // namespace assay::kernels::dft::on_cuda
