// Building blocks of the DFT kernels: a loop over items, warp sums and the FP64 tensor-core product.
#pragma once

#include "kernels/cuda/dft/launcher.hpp"

namespace assay::kernels::dft::on_cuda {

inline constexpr int kWarp = 32;

__device__ __forceinline__ int lane_index() { return static_cast<int>(threadIdx.x % kWarp); }

/// Through a shuffle, so that the compiler knows branches on it to be uniform.
__device__ __forceinline__ int warp_index() { return __shfl_sync(~0U, static_cast<int>(threadIdx.x / kWarp), 0); }

/// The same bits in every lane.
__device__ __forceinline__ double warp_sum(double value) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

/// The sums of three values over a warp, in lanes 0, 8 and 16, with six shuffles in place of fifteen.
template <typename Real = double>
__device__ __forceinline__ Real warp_sum_by_octet(const Vector<Real>& values) {
  const bool upper = (lane_index() & 16) != 0;
  const bool odd = (lane_index() & 8) != 0;
  const Real first = (upper ? values[2] : values[0]) + __shfl_xor_sync(~0U, upper ? values[0] : values[2], 16);
  const Real second = values[1] + __shfl_xor_sync(~0U, values[1], 16);
  Real sum = (odd ? second : first) + __shfl_xor_sync(~0U, odd ? first : second, 8);
#pragma unroll
  for (int distance = 4; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  return sum;
}

/// The axis whose sum warp_sum_by_octet() leaves in this lane, or -1.
__device__ __forceinline__ int octet_axis() {
  return lane_index() % 8 == 0 && lane_index() < 24 ? lane_index() / 8 : -1;
}

/// The sum over a block, in thread 0 and in a fixed order. `partial` holds one value per warp.
__device__ __forceinline__ double block_sum(double value, double* partial) {
  value = warp_sum(value);
  __syncthreads();
  if (lane_index() == 0) partial[threadIdx.x / kWarp] = value;
  __syncthreads();
  return warp_sum(threadIdx.x < blockDim.x / kWarp ? partial[threadIdx.x] : 0);
}

/// c (16 x 8) += a (16 x 8) * b (8 x 8) over a warp. With g = lane / 4 and t = lane % 4, a lane holds two of the eight
/// values of k, the same two in a and b: a_top of row g, a_bottom of row g + 8 and b of column g. c[0] and c[1] are
/// columns 2t and 2t + 1 of row g, and c[2] and c[3] those of row g + 8.
__device__ __forceinline__ void mma(double (&c)[4], double2 a_top, double2 a_bottom, double2 b) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a_top.x), "d"(a_bottom.x), "d"(a_top.y), "d"(a_bottom.y), "d"(b.x), "d"(b.y));
#elif __CUDA_ARCH__ >= 800
  const auto quarter = [](double& left, double& right, double a, double b_value) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(left), "+d"(right)
        : "d"(a), "d"(b_value));
  };
  quarter(c[0], c[1], a_top.x, b.x);
  quarter(c[2], c[3], a_bottom.x, b.x);
  quarter(c[0], c[1], a_top.y, b.y);
  quarter(c[2], c[3], a_bottom.y, b.y);
#else
  // Before Ampere there are no FP64 tensor cores: each lane fetches its two rows and two columns from their holders.
  const auto of_lane = [](double2 own, int lane) {
    return double2{__shfl_sync(~0U, own.x, lane), __shfl_sync(~0U, own.y, lane)};
  };
  const auto add = [](double& sum, double2 row, double2 column) {
    sum = fma(row.y, column.y, fma(row.x, column.x, sum));
  };
#pragma unroll 1
  for (int t = 0; t < 4; ++t) {
    const double2 top = of_lane(a_top, lane_index() / 4 * 4 + t);
    const double2 bottom = of_lane(a_bottom, lane_index() / 4 * 4 + t);
    const double2 left = of_lane(b, lane_index() % 4 * 8 + t);
    const double2 right = of_lane(b, lane_index() % 4 * 8 + 4 + t);
    add(c[0], top, left);
    add(c[1], top, right);
    add(c[2], bottom, left);
    add(c[3], bottom, right);
  }
#endif
}

__device__ __forceinline__ double2& pair_at(double* address) { return *reinterpret_cast<double2*>(address); }
__device__ __forceinline__ const double2& pair_at(const double* address) {
  return *reinterpret_cast<const double2*>(address);
}

/// Copies this block's task into shared memory, where its fields are cheap to read again.
template <typename Task>
__device__ __forceinline__ const Task& shared_task(const Task* tasks) {
  static_assert(sizeof(Task) % sizeof(std::int64_t) == 0);
  __shared__ __align__(16) std::int64_t words[sizeof(Task) / sizeof(std::int64_t)];
  const auto* source = reinterpret_cast<const std::int64_t*>(tasks + blockIdx.y);
  for (unsigned n = threadIdx.x; n < sizeof(Task) / sizeof(std::int64_t); n += blockDim.x) words[n] = source[n];
  __syncthreads();
  return *reinterpret_cast<const Task*>(words);
}

inline constexpr int kItemThreads = 128;

template <typename Task, typename Items>
__global__ void __launch_bounds__(kItemThreads) item_kernel(const Task* __restrict__ tasks, Items items) {
  const Task& task = tasks[blockIdx.y];
  const std::int64_t index = std::int64_t{blockIdx.x} * kItemThreads + threadIdx.x;
  if (index < Items::count(task)) items(task, index);
}

/// One thread for each of a task's Items::count(task) items.
template <typename Task, typename Items>
void for_each_item(Launcher& launcher, const Batch<Task>& batch, const Items& items) {
  const unsigned blocks = blocks_for(batch.largest([](const Task& task) { return Items::count(task); }), kItemThreads);
  item_kernel<<<batch.grid(blocks), kItemThreads, 0, launcher.stream()>>>(batch.on_device, items);
  check_launch("a DFT item kernel");
}

template <typename Task, typename Items>
void for_each_item(Launcher& launcher, std::span<const Task> tasks, const Items& items) {
  launcher.in_batches(
      tasks, [](const Task& task) { return Items::count(task); },
      [&](const Batch<Task>& batch) { for_each_item(launcher, batch, items); });
}

template <typename Kernel>
void allow_shared_memory(Kernel* kernel, std::size_t bytes) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(bytes)),
        "reserving shared memory for a DFT kernel");
}

template <typename Storage>
__device__ __forceinline__ Storage& dynamic_shared() {
  // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): shared memory has no other spelling.
  extern __shared__ __align__(16) std::byte dynamic_bytes[];
  return *reinterpret_cast<Storage*>(dynamic_bytes);
}

}  // namespace assay::kernels::dft::on_cuda
