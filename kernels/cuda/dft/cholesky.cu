// L^-T of many matrices, in place, one column of tiles after the other.
//
// Cholesky's column operations turn A into L and, applied to the identity, turn that into L^-T. The first needs only
// the lower triangle and the second only the upper, so one matrix holds both.
#include "kernels/cuda/dft/tile_product.cuh"

namespace assay::kernels::dft::on_cuda {
namespace {

/// A column takes its updates from its own panel when its turn comes. A finished panel updates all later columns at
/// once, which keeps the card busy with a single large matrix.
constexpr int kPanel = 8 * kTile;

/// M[i, k] -= sum_j M[i, j] L[k, j]^T, for j from `panel` to `end` and k from there on. Above the diagonal it starts
/// from zero, and j from i.
__global__ void __launch_bounds__(kTileThreads, 4) update_columns(const InverseCholesky* tasks, int panel, int end) {
  const Matrix m = tasks[blockIdx.y].matrix;
  const int first_row = static_cast<int>(blockIdx.x) * kTile;
  const int first_column = end + static_cast<int>(blockIdx.z) * kTile;
  const bool above = first_row < first_column;
  if (max(first_row, first_column) >= m.stride() || (above && first_row >= end)) return;
  const bool starts = above && first_row >= panel;
  const TileProduct product(rows_from(m.data, m.stride(), first_row), rows_from(m.data, m.stride(), first_column),
                            starts ? first_row : panel, end);
  product.for_each([&](int row, int column, double2 sum) {
    double2& element = pair_at(&m(first_row + row, first_column + column));
    const double2 before = starts ? double2{0, 0} : element;
    element = {before.x - sum.x, before.y - sum.y};
  });
}

constexpr int kDiagonalThreads = 256;

/// Of the lower triangle, continued beyond the matrix as the identity.
__device__ __forceinline__ double lower_element(const Matrix& m, int row, int column) {
  if (row >= m.size) return row == column ? 1 : 0;
  return column <= row ? m(row, column) : 0;
}

/// The same algorithm within the diagonal tile, with a row's 64 elements in the registers of four threads. It leaves
/// L_kk^-T in the tile and L_kk^-1 in the scratch.
__global__ void __launch_bounds__(kDiagonalThreads) invert_diagonal(const InverseCholesky* tasks, int first) {
  const InverseCholesky task = tasks[blockIdx.y];
  const Matrix m = task.matrix;
  if (first >= m.stride()) return;
  const int size = m.size - first;
  const int row = static_cast<int>(threadIdx.x % kTile);
  const int phase = static_cast<int>(threadIdx.x / kTile);
  double elements[kTile / 4];  // columns phase, phase + 4, ...
#pragma unroll
  for (int n = 0; n < kTile / 4; ++n) {
    const int column = 4 * n + phase;
    elements[n] = lower_element(m, first + row, first + column);
  }

  __shared__ double pivot_columns[2][kTile];
#pragma unroll
  for (int j = 0; j < kTile; ++j) {
    double* pivots = pivot_columns[j % 2];
    if (phase == j % 4) pivots[row] = elements[j / 4];
    __syncthreads();
    if (threadIdx.x == 0 && !(pivots[j] > 0)) *task.failed = 1;
    const double scale = pivots[j] > 0 ? rsqrt(pivots[j]) : 0;
    const double own = (row == j ? 1 : pivots[row]) * scale;
    if (phase == j % 4) elements[j / 4] = row <= j ? own : 0;
#pragma unroll
    for (int n = j / 4; n < kTile / 4; ++n) {
      const int column = 4 * n + phase;
      if (column > j && (row <= j || row >= column)) elements[n] -= own * (pivots[column] * scale);
    }
  }

#pragma unroll
  for (int n = 0; n < kTile / 4; ++n) {
    const int column = 4 * n + phase;
    const double value = max(row, column) < size ? elements[n] : 0;
    task.scratch[column * kTile + row] = value;
    if (first + max(row, column) < m.stride()) m(first + row, first + column) = value;
  }
}

/// M[i, k] <- M[i, k] L_kk^-T. Row k of L has then done its work, and is cleared.
__global__ void __launch_bounds__(kTileThreads, 4) scale_column(const InverseCholesky* tasks, int first_column) {
  const Matrix m = tasks[blockIdx.y].matrix;
  const int first_row = static_cast<int>(blockIdx.x) * kTile;
  if (max(first_row, first_column) >= m.stride() || first_row == first_column) return;
  const int width = min(kTile, m.stride() - first_column);
  const TileProduct product(rows_from(m.data + first_column, m.stride(), first_row),
                            {tasks[blockIdx.y].scratch, kTile, width}, 0, width);
  product.for_each(
      [&](int row, int column, double2 sum) { pair_at(&m(first_row + row, first_column + column)) = sum; });
  for (int n = static_cast<int>(threadIdx.x); first_row < first_column && n < width * kTile; n += kTileThreads) {
    m(first_column + n / kTile, first_row + n % kTile) = 0;
  }
}

}  // namespace

void invert_cholesky_on(Launcher& launcher, std::span<const InverseCholesky> tasks) {
  // The chain of launches is as long as the largest matrix is wide; all others ride along.
  launcher.in_batches(
      tasks, [](const InverseCholesky&) { return 1; },
      [&](const Batch<InverseCholesky>& batch) {
        const auto tiles =
            static_cast<int>(batch.largest([](const InverseCholesky& task) { return tiles_across(task.matrix); }));
        for (int column = 0; column < tiles * kTile; column += kTile) {
          dim3 grid = batch.grid(tiles);
          if (column % kPanel == 0) grid.z = tiles - column / kTile;
          if (column > 0)
            update_columns<<<grid, kTileThreads, 0, launcher.stream()>>>(batch.on_device,
                                                                         (column - 1) / kPanel * kPanel, column);
          invert_diagonal<<<batch.grid(1), kDiagonalThreads, 0, launcher.stream()>>>(batch.on_device, column);
          scale_column<<<batch.grid(tiles), kTileThreads, 0, launcher.stream()>>>(batch.on_device, column);
        }
        check_launch("the inverse Cholesky factorisation");
      });
}

}  // namespace assay::kernels::dft::on_cuda
