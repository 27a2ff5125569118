// A 64 x 64 tile of A * B^T on the tensor cores, by four warps of 32 x 32 each.
#pragma once

#include <cuda_pipeline.h>

#include "kernels/cuda/dft/primitives.cuh"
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
  __device__ __forceinline__ TileProduct(TileRows a, TileRows b, int first_k, int last_k, bool lower_only = false) {
    // Warps of idle quarters differ from block to block, which spreads the work over the four tensor cores.
    const int part = (warp_index() + static_cast<int>(blockIdx.x + blockIdx.y)) % 4;
    row_ = part / 2 * 32;
    column_ = part % 2 * 32;
    active_ = row_ < a.count && column_ < b.count && !(lower_only && column_ > row_);
    add(a, b, first_k, last_k);
  }

  /// Subtracts what the tile holds from another product of the same shape.
  __device__ __forceinline__ void subtract_from(TileRows a, TileRows b, int first_k, int last_k) {
#pragma unroll
    for (int n = 0; n < 32; ++n) sums_[n / 16][n / 4 % 4][n % 4] = -sums_[n / 16][n / 4 % 4][n % 4];
    __syncthreads();
    add(a, b, first_k, last_k);
  }

  /// Which part of the tile this warp holds, from 0 to 3.
  [[nodiscard]] __device__ __forceinline__ int quarter() const { return row_ / 16 + column_ / 32; }

  /// Calls visit(row, column, the values at column and column + 1) for this thread's part of the tile.
  template <typename Visit>
  __device__ __forceinline__ void for_each(const Visit& visit) const {
    if (!active_) return;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const double* c = sums_[i / 2][j] + i % 2 * 2;
        visit(row_ + 8 * i + lane_index() / 4, column_ + 8 * j + lane_index() % 4 * 2, double2{c[0], c[1]});
      }
    }
  }

 private:
  static constexpr int kDepth = 16;
  static constexpr int kStages = 2;

  /// Odd rows swap their halves, so that two rows' fragments never share a bank.
  static __device__ __forceinline__ int place(int row, int k) { return row * kDepth + (k ^ (row % 2 * 8)); }

  __device__ __forceinline__ void add(TileRows a, TileRows b, int first_k, int last_k) {
    __shared__ __align__(16) double stages[kStages][2][kTile * kDepth];
    const auto fetch = [&](int step) {
      if (const int k = first_k + step * kDepth; k < last_k) {
        copy_rows(stages[step % kStages][0], a, k);
        copy_rows(stages[step % kStages][1], b, k);
      }
      __pipeline_commit();
    };
    for (int step = 0; step < kStages - 1; ++step) fetch(step);
    for (int step = 0; first_k + step * kDepth < last_k; ++step) {
      __pipeline_wait_prior(kStages - 2);
      __syncthreads();
      fetch(step + kStages - 1);
      if (active_) accumulate(stages[step % kStages][0], stages[step % kStages][1]);
    }
  }

  static __device__ __forceinline__ void copy_rows(double* stage, const TileRows& rows, int first_k) {
    const int k = static_cast<int>(threadIdx.x % 8 * 2);
#pragma unroll
    for (int pass = 0; pass < 4; ++pass) {
      const int row = static_cast<int>(threadIdx.x / 8) + 16 * pass;
      if (16 * pass < rows.count) {
        __pipeline_memcpy_async(stage + place(row, k), rows.first + std::int64_t{row} * rows.stride + first_k + k, 16);
      }
    }
  }

  __device__ __forceinline__ void accumulate(const double* a, const double* b) {
    const int g = lane_index() / 4;
#pragma unroll
    for (int first = 0; first < kDepth; first += 8) {
      const int k = first + lane_index() % 4 * 2;
      double2 rows[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) rows[i] = pair_at(a + place(row_ + 8 * i + g, k));
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const double2 column = pair_at(b + place(column_ + 8 * j + g, k));
        mma(sums_[0][j], rows[0], rows[1], column);
        mma(sums_[1][j], rows[2], rows[3], column);
      }
    }
  }

  double sums_[2][4][4] = {};
  int row_;
  int column_;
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
