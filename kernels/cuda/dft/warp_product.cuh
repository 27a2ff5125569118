// A warp's 32 rows of a product on the FP64 tensor cores, from operands that come into shared memory in steps along k.
#pragma once

#include "kernels/cuda/dft/primitives.cuh"

namespace assay::kernels::dft::on_cuda {

inline constexpr int kStepDepth = 16;

// A line is a row of a or a column of b. In both layouts of a step, the reads of half a warp fall into different banks,
// and neighbours in memory stay in pairs.

struct AlongK {
  static constexpr int kNextLine = kStepDepth;
  static constexpr int place(int line, int k) { return line * kStepDepth + (k ^ (line & 3) * 4); }
};

struct AcrossK {
  static constexpr int kLines = 64;
  static constexpr int kNextLine = 1;
  static constexpr int place(int line, int k) { return k * kLines + (line ^ (k & 3) * 4); }
};

template <int kColumns = 32>
class WarpProduct {
 public:
  int row;     ///< In the tile, a multiple of 32.
  int column;  ///< The same.

  __device__ __forceinline__ WarpProduct(int first_row, int first_column) : row(first_row), column(first_column) {}

  /// Adds the half of a step that begins at `k`.
  template <typename LayoutA = AlongK, typename LayoutB = AlongK>
  __device__ __forceinline__ void add(const double* a, const double* b, int k) {
    double2 rows[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) rows[i] = fragment<LayoutA>(a + row * LayoutA::kNextLine, 8 * i, k);
#pragma unroll
    for (int j = 0; j < kFragments; ++j) {
      const double2 columns = fragment<LayoutB>(b + column * LayoutB::kNextLine, 8 * j, k);
      mma(sums_[0][j], rows[0], rows[1], columns);
      mma(sums_[1][j], rows[2], rows[3], columns);
    }
  }

  __device__ __forceinline__ void negate() {
#pragma unroll
    for (int n = 0; n < 8 * kFragments; ++n) sums_[n / 4 % 2][n / 8][n % 4] = -sums_[n / 4 % 2][n / 8][n % 4];
  }

  /// Calls visit(row, column, the values at column and column + 1) for this thread's part of the tile.
  template <typename Visit>
  __device__ __forceinline__ void for_each(const Visit& visit) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
#pragma unroll
      for (int j = 0; j < kFragments; ++j) {
        const double* c = sums_[i / 2][j] + i % 2 * 2;
        visit(row + 8 * i + lane_index() / 4, column + 8 * j + lane_index() % 4 * 2, double2{c[0], c[1]});
      }
    }
  }

 private:
  static constexpr int kFragments = kColumns / 8;

  /// Values that are read one by one land in the registers where the instruction wants them. Pairs would need moving.
  template <typename Layout>
  static __device__ __forceinline__ double2 fragment(const double* lines, int first_line, int first_k) {
    const double* group = lines + first_line / 16 * 16 * Layout::kNextLine;
    const int line = first_line % 16 + lane_index() / 4;
    const int k = first_k + lane_index() % 4;
    return {group[Layout::place(line, k)], group[Layout::place(line, k + 4)]};
  }

  double sums_[2][kFragments][4] = {};
};

}  // namespace assay::kernels::dft::on_cuda
