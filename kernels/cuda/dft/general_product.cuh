// A GeneralProduct on the FP64 tensor cores. Each block takes one tile of the result over the whole sum.
#pragma once

#include "kernels/api/dft_exchange.hpp"
#include "kernels/cuda/dft/pipeline.cuh"

namespace assay::kernels::dft::on_cuda {

/// Four blocks of this size on a multiprocessor are faster than one of twice the size, also for large matrices.
inline constexpr int kProductTile = AcrossK::kLines;
inline constexpr int kProductWarps = 4;

struct ProductStep {
  double a[kProductTile * kStepDepth];
  double b[kProductTile * kStepDepth];
};

/// Brings a tile's lines of one operand into shared memory step by step, in the order that they have in memory.
template <bool kAlongK>
class OperandReader {
 public:
  using Layout = std::conditional_t<kAlongK, AlongK, AcrossK>;

  __device__ __forceinline__ OperandReader(const Strided<const double>& operand, std::int64_t first_line, int lines,
                                           int first_k)
      : stride_(operand.row_stride),
        next_(operand.data + blockIdx.y * operand.batch_stride +
              (outer() + (kAlongK ? first_line : first_k)) * stride_ + inner() + (kAlongK ? first_k : first_line)),
        lines_left_(lines - (kAlongK ? outer() : inner())) {}

  /// What lies past `depth` becomes zero. Lines past the last stay as they are, since no result is taken from them.
  __device__ __forceinline__ void fetch(double* step, int depth) {
    double* first = step + (kAlongK ? Layout::place(outer(), inner()) : Layout::place(inner(), outer()));
    const auto for_each_pair = [&](const auto& copy) {
#pragma unroll
      for (int row = 0; row < 4 * kRowsInAPass; row += kRowsInAPass) {
        if ((kAlongK ? row : 0) < lines_left_) copy(first + row * kRowLength, next_ + row * stride_, row);
      }
    };
    if (depth >= kStepDepth) {
      for_each_pair([](double* to, const double* from, int /*row*/) { __pipeline_memcpy_async(to, from, 16); });
    } else {
      for_each_pair([&](double* to, const double* from, int row) {
        const int left = depth - (kAlongK ? inner() : outer() + row);
        pair_at(to) = {left > 0 ? from[0] : 0, left > (kAlongK ? 1 : 0) ? from[1] : 0};
      });
    }
    next_ += kStepDepth * (kAlongK ? 1 : stride_);
  }

 private:
  static constexpr int kRowLength = kAlongK ? kStepDepth : kProductTile;
  static constexpr int kRowsInAPass = 2 * kProductWarps * kWarp / kRowLength;

  static __device__ __forceinline__ int outer() { return static_cast<int>(2 * threadIdx.x / kRowLength); }
  static __device__ __forceinline__ int inner() { return static_cast<int>(2 * threadIdx.x % kRowLength); }

  std::int64_t stride_;
  const double* next_;
  int lines_left_;
};

/// A block's part of the result.
struct ProductTile {
  std::int64_t first_row;
  int rows;
  int first_column;
  int columns;
};

/// Blocks go through bands of rows, which stay in the L2 cache, and in each band the longest sums come first.
__device__ __forceinline__ ProductTile own_tile(const GeneralProduct& task) {
  constexpr unsigned kBand = 32;
  const unsigned across = blocks_for(task.columns, kProductTile);
  const unsigned from_end = gridDim.x - 1 - blockIdx.x;
  const unsigned band = from_end / (kBand * across) * kBand;
  const unsigned down = min(kBand, gridDim.x / across - band);
  const unsigned in_band = from_end - band * across;
  const std::int64_t first_row = std::int64_t{band + in_band % down} * kProductTile;
  const auto passed = static_cast<int>(across - 1 - in_band / down) * kProductTile;
  const int left = static_cast<int>(task.columns) - passed;
  const int columns = min(kProductTile, left);
  return {.first_row = first_row,
          .rows = static_cast<int>(min(std::int64_t{kProductTile}, task.rows - first_row)),
          .first_column = task.triangular && !task.b.transposed ? left - columns : passed,
          .columns = columns};
}

/// The range of k outside which these columns of b are zero.
__device__ __forceinline__ int2 depth_range(const GeneralProduct& task, int first_column, int columns) {
  const auto depth = static_cast<int>(task.depth);
  if (!task.triangular) return {0, depth};
  return task.b.transposed ? int2{first_column, depth} : int2{0, min(depth, first_column + columns)};
}

/// Scales two sums, adds what `out` keeps, and writes those that lie within its columns.
__device__ __forceinline__ double2 store_sums(const GeneralProduct& task, std::int64_t row, int column, double2 sums) {
  double* out = task.out.data + blockIdx.y * task.out.batch_stride + row * task.out.row_stride + column;
  const double2 kept = task.keep == 0 ? double2{0, 0} : pair_at(out);
  const double2 pair = {task.scale * sums.x + task.keep * kept.x, task.scale * sums.y + task.keep * kept.y};
  if (column + 1 < task.columns) {
    pair_at(out) = pair;
  } else {
    *out = pair.x;
  }
  return pair;
}

/// Each pair of results is also given to also(row, column, pair).
template <bool kTransposedA, bool kTransposedB, typename Also>
__global__ void __launch_bounds__(kProductWarps* kWarp, 4)
    general_product_kernel(const __grid_constant__ GeneralProduct task, Also also) {
  using ReaderA = OperandReader<!kTransposedA>;
  using ReaderB = OperandReader<kTransposedB>;
  const ProductTile tile = own_tile(task);
  const int2 range = depth_range(task, tile.first_column, tile.columns);
  ReaderA a(task.a, tile.first_row, tile.rows, range.x);
  ReaderB b(task.b, tile.first_column, tile.columns, range.x);
  const auto fetch = [&](int step, ProductStep& stage) {
    const int depth = range.y - range.x - step * kStepDepth;
    a.fetch(stage.a, depth);
    b.fetch(stage.b, depth);
  };

  // Idle warps differ from block to block, which spreads the work over the four tensor cores.
  const int part = (warp_index() + static_cast<int>(blockIdx.x + blockIdx.y)) % kProductWarps;
  WarpProduct<> product(part % 2 * 32, part / 2 * 32);
  const bool active = product.row < tile.rows && product.column < tile.columns;
  const int2 own_range = active ? depth_range(task, tile.first_column + product.column, 32) : int2{0, 0};
  int k = range.x;
  const auto use = [&](const ProductStep& stage, int half) {
    if (k >= own_range.x && k < own_range.y)
      product.add<typename ReaderA::Layout, typename ReaderB::Layout>(stage.a, stage.b, half);
    k += kStepDepth / 2;
  };
  run_pipeline<ProductStep>(static_cast<int>(blocks_for(range.y - range.x, kStepDepth)), fetch, use);

  product.for_each([&](int row, int column, double2 sums) {
    if (row >= tile.rows || column >= tile.columns) return;
    const double2 pair = store_sums(task, tile.first_row + row, tile.first_column + column, sums);
    also(tile.first_row + row, tile.first_column + column, pair);
  });
}

template <bool kTransposedA, bool kTransposedB, typename Also>
void launch_general_product(Launcher& launcher, const GeneralProduct& task, const Also& also) {
  task.require_valid();
  if (task.a.transposed != kTransposedA || task.b.transposed != kTransposedB)
    throw std::logic_error("this product has no kernel with these transposes");
  const dim3 grid(blocks_for(task.rows, kProductTile) * blocks_for(task.columns, kProductTile), task.batch);
  if (grid.x == 0 || grid.y == 0) return;
  launch_pipelined<ProductStep>(general_product_kernel<kTransposedA, kTransposedB, Also>, grid, kProductWarps, launcher,
                                task, also);
}

}  // namespace assay::kernels::dft::on_cuda
