// What the LU kernels share: grid sizes, scratch memory, and the one kernel that moves rows.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>
#include <exception>
#include <memory>

#include "kernels/api/activity.hpp"
#include "kernels/api/lu.hpp"
#include "kernels/cuda/check.hpp"

namespace assay::kernels::cuda {

inline constexpr int kLuThreads = 256;

inline unsigned blocks_for(std::int64_t items, std::int64_t per_block) {
  return static_cast<unsigned>((items + per_block - 1) / per_block);
}

inline int multiprocessor_count() {
  int device = 0;
  int count = 0;
  check(cudaGetDevice(&device), "cudaGetDevice");
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device), "cudaDeviceGetAttribute");
  return count;
}

__device__ inline std::int64_t thread_in_grid() { return (std::int64_t{blockIdx.x} * blockDim.x) + threadIdx.x; }

/// A deleter for resources whose release synchronises the device. It does nothing during unwinding, which must not wait
/// behind a collective that never ends.
template <auto kFree>
struct Release {
  template <class T>
  void operator()(T* resource) const {
    if (std::uncaught_exceptions() > 0 && activity().queues_collectives) return;
    const Waiting waiting("a wait for the GPU", Waiting::For::kDevice);
    kFree(resource);
  }
};

template <class T>
using Scratch = std::unique_ptr<T, Release<cudaFree>>;

template <class T>
Scratch<T> make_zeroed(cudaStream_t stream, std::size_t count = 1) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)), "cudaMalloc");
  Scratch<T> scratch(memory);
  check(cudaMemsetAsync(memory, 0, count * sizeof(T), stream), "cudaMemsetAsync");
  return scratch;
}

/// A null `from` stands for zeros, and a null `to` skips the row.
template <class From, class To>
struct RowPair {
  const From* from;
  To* to;
};

template <class T>
__device__ void assign(T& to, T from) {
  to = from;
}
__device__ inline void assign(Half& to, float from) { to.bits = __half_as_ushort(__float2half_rn(from)); }

inline constexpr int kMovedPerThread = 8;
inline constexpr int kMovedPerBlock = kMovedPerThread * kLuThreads;

template <class From, class To>
__device__ void move_chunk(RowPair<From, To> row, std::int64_t first, std::int64_t columns) {
  From values[kMovedPerThread];
#pragma unroll
  for (int k = 0; k < kMovedPerThread; ++k) {
    const std::int64_t column = first + (std::int64_t{k} * kLuThreads);
    values[k] = row.from != nullptr && column < columns ? row.from[column] : From{0};
  }
#pragma unroll
  for (int k = 0; k < kMovedPerThread; ++k) {
    if (const std::int64_t column = first + (std::int64_t{k} * kLuThreads); column < columns) {
      assign(row.to[column], values[k]);
    }
  }
}

template <class Locate>
__global__ void __launch_bounds__(kLuThreads) move_rows_kernel(std::int64_t columns, Locate locate) {
  if (const auto row = locate(blockIdx.x); row.to != nullptr) {
    move_chunk(row, (std::int64_t{blockIdx.y} * kMovedPerBlock) + threadIdx.x, columns);
  }
}

/// For each row i, copies `columns` entries between the places that locate(i) returns.
template <class Locate>
void move_rows(cudaStream_t stream, std::int64_t rows, std::int64_t columns, Locate locate) {
  if (rows == 0 || columns == 0) return;
  const dim3 grid(static_cast<unsigned>(rows), blocks_for(columns, kMovedPerBlock));
  move_rows_kernel<<<grid, kLuThreads, 0, stream>>>(columns, locate);
  check_launch("move_rows");
}

}  // namespace assay::kernels::cuda
