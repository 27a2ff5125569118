// The density matrix times a table of orbital values, by eight warps of 16 rows each. The matrix comes straight from
// global memory.
#pragma once

#include "kernels/cuda/dft/chunk.cuh"

namespace assay::kernels::dft::on_cuda {

inline constexpr int kDensityWarps = 8;
inline constexpr int kDensityThreads = kDensityWarps * kWarp;

/// Short chunks leave warps idle; which ones differs from block to block, to spread the work over the tensor cores.
__device__ __forceinline__ int first_row_of_warp() {
  return (warp_index() + static_cast<int>(blockIdx.x)) % kDensityWarps * 16;
}

template <typename Real>
class DensityProduct;

template <>
class DensityProduct<double> {
 public:
  static constexpr int kColumns = 64;
  static constexpr int kStride = kColumns + 4;  ///< Four rows of a fragment then lie in different banks.
  using Table = double[kChunkFunctions][kStride];

  /// The product runs over whole fragments, so the rows that complete the last one must be zero.
  static __device__ __forceinline__ void clear_padding(Table& table, int rows) {
    const int row = rows + warp_index();
    if (row < (rows + 7) / 8 * 8) pair_at(&table[row][2 * lane_index()]) = {0, 0};
  }

  __device__ __forceinline__ void add(const Matrix& density, const StagedChunk<double>& rows,
                                      const StagedChunk<double>& columns, const Table& table) {
    if (first_row_ >= rows.function_count) return;
    const int g = lane_index() / 4;
    const int t = lane_index() % 4;
    const double* top = &density(rows.functions[first_row_ + g], 0);
    const double* bottom = &density(rows.functions[first_row_ + g + 8], 0);
    const auto fetch = [&](int k, double2& a_top, double2& a_bottom) {
      const int left = columns.functions[k + t];
      const int right = columns.functions[k + t + 4];
      a_top = {__ldg(top + left), __ldg(top + right)};
      a_bottom = {__ldg(bottom + left), __ldg(bottom + right)};
    };
    const int depth = columns.function_count;
    double2 next_top;
    double2 next_bottom;
    fetch(0, next_top, next_bottom);
#pragma unroll 2
    for (int k = 0; k < depth; k += 8) {
      const double2 a_top = next_top;
      const double2 a_bottom = next_bottom;
      if (k + 8 < depth) fetch(k + 8, next_top, next_bottom);
#pragma unroll
      for (int j = 0; j < kColumns / 16; ++j) {  // Even columns make one fragment, and odd ones the next.
        const double2 left = pair_at(&table[k + t][16 * j + 2 * g]);
        const double2 right = pair_at(&table[k + t + 4][16 * j + 2 * g]);
        mma(sums_[2 * j], a_top, a_bottom, {left.x, right.x});
        mma(sums_[2 * j + 1], a_top, a_bottom, {left.y, right.y});
      }
    }
  }

  __device__ __forceinline__ void store(const StagedChunk<double>& rows, Table& table) const {
    if (first_row_ >= rows.function_count) return;
#pragma unroll
    for (int j = 0; j < kColumns / 16; ++j) {
#pragma unroll
      for (int n = 0; n < 4; ++n) {
        double* out = &table[first_row_ + lane_index() / 4 + n / 2 * 8][16 * j + lane_index() % 4 * 4 + n % 2 * 2];
        pair_at(out) = {sums_[2 * j][n], sums_[2 * j + 1][n]};
      }
    }
  }

 private:
  double sums_[kColumns / 8][4] = {};
  int first_row_ = first_row_of_warp();
};

/// add() takes a table of halves, and store() leaves one of floats.
template <>
class DensityProduct<float> {
 public:
  static constexpr int kColumns = 128;
  static constexpr int kStride = kColumns + 4;
  using Table = float[kChunkFunctions][kStride];

  static __device__ __forceinline__ void clear_padding(Table& table, int rows) {
    for (int row = rows + warp_index(); row < (rows + 15) / 16 * 16; row += kDensityWarps)
      Adjacent<float, 4>::at(&table[row][4 * lane_index()]) = {};
  }

  __device__ __forceinline__ void add(const Matrix& density, const StagedChunk<float>& rows,
                                      const StagedChunk<float>& columns, const Table& table) {
    if (first_row_ >= rows.function_count) return;
    const int g = lane_index() / 4;
    const double* lines[] = {&density(rows.functions[first_row_ + g], 0),
                             &density(rows.functions[first_row_ + g + 8], 0)};
    double2 next[4];
    const auto fetch = [&](int k) {
#pragma unroll
      for (int m = 0; m < 4; ++m) {
        const int* pair = &columns.functions[k + m / 2 * 8 + lane_index() % 4 * 2];
        next[m] = {__ldg(lines[m % 2] + pair[0]), __ldg(lines[m % 2] + pair[1])};
      }
    };
    const int depth = columns.function_count;
    fetch(0);
#pragma unroll 1
    for (int k = 0; k < depth; k += 16) {
      SplitFragment a;
#pragma unroll
      for (int m = 0; m < 4; ++m) {
        const SplitPair pair(static_cast<float>(next[m].x), static_cast<float>(next[m].y));
        a.high[m] = pair.high;
        a.low[m] = pair.low;
      }
      if (k + 16 < depth) fetch(k + 16);
#pragma unroll
      for (int j = 0; j < kColumns / 16; ++j)
        mma(sums_[j], a,
            SplitFragment::load<kColumns, true>(table[k + lane_index() % 16], 16 * j + lane_index() / 16 * 8));
    }
  }

  __device__ __forceinline__ void store(const StagedChunk<float>& rows, Table& table) const {
    if (first_row_ >= rows.function_count) return;
#pragma unroll
    for (int j = 0; j < kColumns / 8; ++j) {
#pragma unroll
      for (int n = 0; n < 4; n += 2) {
        float* out = &table[first_row_ + lane_index() / 4 + 4 * n][8 * j + lane_index() % 4 * 2];
        Adjacent<float, 2>::at(out) = {{sums_[j / 2][j % 2][n], sums_[j / 2][j % 2][n + 1]}};
      }
    }
  }

 private:
  float sums_[kColumns / 16][2][4] = {};
  int first_row_ = first_row_of_warp();
};

template <typename Real>
struct DensityStorage {
  typename DensityProduct<Real>::Table table;
  StagedChunk<Real> rows;
  StagedChunk<Real> columns;
};

/// Leaves one chunk's rows of D times the block's table in `storage.table`, and that chunk in `storage.rows`.
/// fill(chunk) writes a chunk's rows of the table.
template <typename Real, typename Fill>
__device__ __forceinline__ void multiply_chunk(const GridPass& task, const GridBlock& block, const Chunk* chunks,
                                               int chunk_count, int own, bool staged, DensityStorage<Real>& storage,
                                               const Fill& fill) {
  const auto thread = static_cast<int>(threadIdx.x);
  __syncthreads();
  if (!staged) {
    if (thread < kChunkFunctions) storage.rows.load(task.grid, block, chunks[own], thread);
    __syncthreads();
  }
  fill(storage.rows);
  DensityProduct<Real>::clear_padding(storage.table, storage.rows.function_count);
  __syncthreads();
  DensityProduct<Real> product;
  product.add(task.density, storage.rows, storage.rows, storage.table);
  __syncthreads();
  for (int other = 0; other < chunk_count; ++other) {
    if (other == own) continue;
    if (thread < kChunkFunctions) storage.columns.load(task.grid, block, chunks[other], thread);
    __syncthreads();
    fill(storage.columns);
    DensityProduct<Real>::clear_padding(storage.table, storage.columns.function_count);
    __syncthreads();
    product.add(task.density, storage.rows, storage.columns, storage.table);
    __syncthreads();
  }
  product.store(storage.rows, storage.table);
  __syncthreads();
}

}  // namespace assay::kernels::dft::on_cuda
