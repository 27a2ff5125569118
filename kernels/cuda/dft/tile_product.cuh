// A 64 x 64 tile of A * B^T on the tensor cores, by four warps of 32 x 32 each.
#pragma once

#include <cuda_pipeline.h>

#include "kernels/cuda/dft/warp_product.cuh"
#include "kernels/math/purification.hpp"

namespace assay::kernels::dft::on_cuda {

inline constexpr int kTile = 64;
inline constexpr int kTileThreads = 128;

constexpr int tiles_across(const Matrix& matrix) { return (matrix.stride() + kTile - 1) / kTile; }
constexpr int lower_tiles(const Matrix& matrix) { return tiles_across(matrix) * (tiles_across(matrix) + 1) / 2; }

struct TileCorner {
  int row;
  int column;
};

/// The index-th tile of the lower triangle, row by row.
__device__ __forceinline__ TileCorner lower_tile(int index) {
  int row = static_cast<int>((sqrtf(8.0F * static_cast<float>(index) + 1) - 1) / 2);
  if (row * (row + 1) / 2 > index) --row;
  if ((row + 1) * (row + 2) / 2 <= index) ++row;
  return {row * kTile, (index - row * (row + 1) / 2) * kTile};
}

/// Up to 64 rows of an operand.
struct TileRows {
  const double* first;
  int stride;
  int count;  ///< 32 or 64
};

__device__ __forceinline__ TileRows rows_from(const double* matrix, int stride, int row) {
  return {matrix + std::int64_t{row} * stride, stride, min(kTile, stride - row)};
}

class TileProduct {
 public:
  /// With `lower_only`, the warp that lies above the tile's diagonal rests.
  __device__ __forceinline__ TileProduct(TileRows a, TileRows b, int first_k, int last_k, bool lower_only = false)
      : sums_(own_quarter() / 2 * 32, own_quarter() % 2 * 32),
        active_(sums_.row < a.count && sums_.column < b.count && (!lower_only || sums_.column <= sums_.row)) {
    add(a, b, first_k, last_k);
  }

  /// Subtracts what the tile holds from another product of the same shape.
  __device__ __forceinline__ void subtract_from(TileRows a, TileRows b, int first_k, int last_k) {
    sums_.negate();
    __syncthreads();
    add(a, b, first_k, last_k);
  }

  /// Which part of the tile this warp holds, from 0 to 3.
  [[nodiscard]] __device__ __forceinline__ int quarter() const { return sums_.row / 16 + sums_.column / 32; }

  /// Calls visit(row, column, the values at column and column + 1) for this thread's part of the tile.
  template <typename Visit>
  __device__ __forceinline__ void for_each(const Visit& visit) const {
    if (active_) sums_.for_each(visit);
  }

 private:
  static constexpr int kStages = 2;

  /// Warps of idle quarters differ from block to block, which spreads the work over the four tensor cores.
  static __device__ __forceinline__ int own_quarter() {
    return (warp_index() + static_cast<int>(blockIdx.x + blockIdx.y)) % 4;
  }

  __device__ __forceinline__ void add(TileRows a, TileRows b, int first_k, int last_k) {
    __shared__ __align__(16) double stages[kStages][2][kTile * kStepDepth];
    const auto fetch = [&](int step) {
      if (const int k = first_k + step * kStepDepth; k < last_k) {
        copy_rows(stages[step % kStages][0], a, k);
        copy_rows(stages[step % kStages][1], b, k);
      }
      __pipeline_commit();
    };
    for (int step = 0; step < kStages - 1; ++step) fetch(step);
    for (int step = 0; first_k + step * kStepDepth < last_k; ++step) {
      __pipeline_wait_prior(kStages - 2);
      __syncthreads();
      fetch(step + kStages - 1);
      if (!active_) continue;
      sums_.add(stages[step % kStages][0], stages[step % kStages][1], 0);
      sums_.add(stages[step % kStages][0], stages[step % kStages][1], kStepDepth / 2);
    }
  }

  static __device__ __forceinline__ void copy_rows(double* stage, const TileRows& rows, int first_k) {
    const int k = static_cast<int>(threadIdx.x % 8 * 2);
#pragma unroll
    for (int pass = 0; pass < 4; ++pass) {
      const int row = static_cast<int>(threadIdx.x / 8) + 16 * pass;
      if (16 * pass < rows.count) {
        __pipeline_memcpy_async(stage + AlongK::place(row, k),
                                rows.first + std::int64_t{row} * rows.stride + first_k + k, 16);
      }
    }
  }

  WarpProduct<> sums_;
  bool active_;
};

/// The columns that a product must cover: the rest is padding.
constexpr int product_depth(const Matrix& matrix) { return (matrix.size + 15) / 16 * 16; }

/// Stores an element of the lower triangle and its mirror image times `mirror`, which is 1 or -1.
__device__ __forceinline__ void store_mirrored(const Matrix& out, int row, int column, double2 value,
                                               double mirror = 1) {
  if (mirror < 0 && column == row) value.x = 0;
  if (mirror < 0 && column + 1 == row) value.y = 0;
  if (column + 1 <= row) {
    pair_at(&out(row, column)) = value;
    out(column, row) = mirror * value.x;
    out(column + 1, row) = mirror * value.y;
  } else if (column == row) {
    out(row, row) = value.x;
  }
}

void invert_cholesky_on(Launcher& launcher, std::span<const InverseCholesky> tasks);
std::vector<bool> purify_on(Launcher& launcher, std::span<const Purification> tasks, PurificationLog* logs);

}  // namespace assay::kernels::dft::on_cuda
