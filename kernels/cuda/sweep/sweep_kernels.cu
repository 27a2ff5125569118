#include "kernels/cuda/sweep/sweep_kernels.hpp"

#include <algorithm>
#include <exception>

#include "kernels/cuda/check.hpp"
#include "kernels/cuda/graph.hpp"
#include "kernels/math/sweep_pattern.hpp"

namespace assay::kernels::cuda {
namespace {

using Counter = unsigned long long;  // As atomicAdd takes it.

constexpr int kThreads = 256;

unsigned blocks_for(std::int64_t count) {
  return static_cast<unsigned>(std::clamp<std::int64_t>((count + kThreads - 1) / kThreads, 1, 4096));
}

__device__ std::int64_t first_element() { return std::int64_t{blockIdx.x} * kThreads + threadIdx.x; }

__device__ std::int64_t element_stride() { return std::int64_t{gridDim.x} * kThreads; }

template <typename T>
__global__ void fill_kernel(T* input, std::int64_t count, PatternValues values, int rank) {
  for (std::int64_t i = first_element(); i < count; i += element_stride()) values.write_input(input + i, rank, i);
}

template <typename T>
__global__ void check_kernel(const T* output, std::int64_t count, PatternValues values, Origin origin, Counter* total) {
  Counter wrong = 0;
  for (std::int64_t i = first_element(); i < count; i += element_stride())
    wrong += values.is_right(output, i, origin) ? 0 : 1;
  if (wrong > 0) atomicAdd(total, wrong);
}

class CudaSweepKernels final : public SweepKernels {
 public:
  CudaSweepKernels() { check(cudaMalloc(&total_, sizeof(Counter)), "cudaMalloc"); }
  ~CudaSweepKernels() override {
    if (std::uncaught_exceptions() == 0) cudaFree(total_);  // Freeing would wait for a collective that has failed.
  }
  CudaSweepKernels(const CudaSweepKernels&) = delete;
  CudaSweepKernels& operator=(const CudaSweepKernels&) = delete;

  void fill(void* data, std::int64_t count, const Pattern& pattern, int rank, Stream& stream) override {
    with_elements(pattern.type, data, [&](auto* input) {
      fill_kernel<<<blocks_for(count), kThreads, 0, native(stream)>>>(input, count, PatternValues(pattern), rank);
    });
    check_launch("fill_kernel");
  }

  std::int64_t count_wrong(void* data, std::int64_t count, const Pattern& pattern, const Origin& origin,
                           Stream& stream) override {
    stream.synchronize();  // Wait where the watchdog can see it: a first launch and the copy below both block.
    stream.zero(total_, sizeof(Counter));
    with_elements(pattern.type, data, [&](const auto* output) {
      check_kernel<<<blocks_for(count), kThreads, 0, native(stream)>>>(output, count, PatternValues(pattern), origin,
                                                                       total_);
    });
    check_launch("check_kernel");
    Counter wrong = 0;
    stream.copy(&wrong, total_, sizeof(Counter));
    stream.synchronize();
    return static_cast<std::int64_t>(wrong);
  }

  std::function<void()> capture(const std::function<void()>& enqueue, Stream& stream) override {
    return capture_graph(enqueue, stream);
  }

 private:
  Counter* total_ = nullptr;
};

}  // namespace

std::unique_ptr<SweepKernels> make_sweep_kernels() { return std::make_unique<CudaSweepKernels>(); }

}  // namespace assay::kernels::cuda
