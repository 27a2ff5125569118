#include <cublas_v2.h>

#include "kernels/cuda/dft/coulomb.cuh"
#include "kernels/cuda/dft/tile_product.cuh"
#include "kernels/math/exchange.hpp"

namespace assay::kernels::dft::on_cuda {
namespace {

constexpr int kFactorThreads = 512;

struct Pivot {
  double value;
  int index;
};

/// The largest value in a warp, and of equal ones the first.
__device__ __forceinline__ Pivot warp_pivot(Pivot own) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    const Pivot other = {__shfl_xor_sync(~0U, own.value, distance), __shfl_xor_sync(~0U, own.index, distance)};
    if (other.value > own.value || (other.value == own.value && other.index < own.index)) own = other;
  }
  return own;
}

__global__ void __launch_bounds__(kFactorThreads) factor_density(const DensityFactor* tasks) {
  const DensityFactor task = tasks[blockIdx.y];
  const auto first = static_cast<int>(threadIdx.x);
  const int size = task.density.size;
  for (int n = first; n < size; n += kFactorThreads) task.remainder[n] = task.density(n, n);
  __shared__ Pivot candidates[2][kFactorThreads / kWarp];
  double least = 0;
  for (int row = 0; row < task.rank; ++row) {
    Pivot pivot = {-1, 0};
    for (int n = first; n < size; n += kFactorThreads) {
      if (task.remainder[n] > pivot.value) pivot = {task.remainder[n], n};
    }
    pivot = warp_pivot(pivot);
    if (lane_index() == 0) candidates[row % 2][first / kWarp] = pivot;
    __syncthreads();
    pivot = warp_pivot(candidates[row % 2][lane_index() % (kFactorThreads / kWarp)]);
    if (row == 0) least = kLeastPivot * pivot.value;
    const double scale = pivot.value > least && pivot.value > 0 ? rsqrt(pivot.value) : 0;
    for (int n = first; n < size; n += kFactorThreads) {
      double value = task.density(pivot.index, n);
#pragma unroll 8
      for (int earlier = 0; earlier < row; ++earlier) value -= task.rows(earlier, pivot.index) * task.rows(earlier, n);
      task.rows(row, n) = scale * value;
      task.remainder[n] -= scale * value * (scale * value);
    }
  }
}

constexpr int kTransformWarps = 4;
constexpr int kMostFragments = 6;

/// A warp takes 32 values of P and 8 kFragments orbitals of one nu. Each value of the tensor has one reader, so it goes
/// straight from memory into a fragment, one step ahead of its use.
template <int kFragments>
__global__ void __launch_bounds__(kTransformWarps* kWarp, 3)
    half_transform_kernel(const __grid_constant__ HalfTransform task, int tiles) {
  const int g = lane_index() / 4;
  const int t = lane_index() % 4;
  const int first_orbital = static_cast<int>(blockIdx.x) % tiles * 8 * kFragments;
  const int first_column = (static_cast<int>(blockIdx.x) / tiles * kTransformWarps + warp_index()) * kWarp;
  if (first_column >= task.width) return;
  const auto nu = static_cast<int>(blockIdx.y);
  const int size = task.rows.size;
  const double* tensor = task.tensor + first_column + 2 * g;

  double2 next[2][2];  // [mu is odd][16 columns on]
  const auto fetch = [&](int k) {
#pragma unroll
    for (int odd = 0; odd < 2; ++odd) {
      const double* row =
          tensor + packed_index(min(k + 2 * t + odd, size - 1), nu) * task.width;  // Padding has no weight.
      next[odd][0] = __ldcs(&pair_at(row));
      next[odd][1] = __ldcs(&pair_at(row + 16));
    }
  };
  double sums[2][kFragments][4] = {};
  fetch(0);
  for (int k = 0; k < size; k += 8) {
    const double2 top[2] = {{next[0][0].x, next[1][0].x}, {next[0][1].x, next[1][1].x}};
    const double2 bottom[2] = {{next[0][0].y, next[1][0].y}, {next[0][1].y, next[1][1].y}};
    fetch(k + 8);
#pragma unroll
    for (int j = 0; j < kFragments; ++j) {
      const int orbital = task.first_row + min(first_orbital + 8 * j + g, task.count - 1);
      const double2 coefficients = __ldg(&pair_at(&task.rows(orbital, k + 2 * t)));
      mma(sums[0][j], top[0], bottom[0], coefficients);
      mma(sums[1][j], top[1], bottom[1], coefficients);
    }
  }
#pragma unroll
  for (int n = 0; n < 2 * kFragments; ++n) {
    const int orbital = first_orbital + n / 2 * 8 + 2 * t + n % 2;
    if (orbital >= task.count) continue;
    double* out = task.out + (std::int64_t{nu} * task.count + orbital) * task.out_stride + first_column + 2 * g;
    pair_at(out) = {sums[0][n / 2][n % 2], sums[0][n / 2][2 + n % 2]};
    pair_at(out + 16) = {sums[1][n / 2][n % 2], sums[1][n / 2][2 + n % 2]};
  }
}

/// The product is small and deep: each block takes one tile over a stretch of `depth`.
__global__ void __launch_bounds__(kTileThreads, 4) gram_kernel(const __grid_constant__ Gram task, int depth) {
  const TileCorner corner = lower_tile(static_cast<int>(blockIdx.x));
  const auto rows = [&](int first) {
    return TileRows{task.rows + std::int64_t{first} * task.length, task.length, min(kTile, task.half.stride() - first)};
  };
  const int first_k = static_cast<int>(blockIdx.y) * depth;
  const TileProduct product(rows(corner.row), rows(corner.column), first_k, min(task.length, first_k + depth),
                            corner.row == corner.column);
  const auto add = [&](int row, int column, double value) {
    if (row < task.half.size && column <= row)
      add_exact<Resolution::kMatrix>(task.half(row, column), (row == column ? 0.5 : 1) * task.scale * value);
  };
  product.for_each([&](int row, int column, double2 sum) {
    add(corner.row + row, corner.column + column, sum.x);
    add(corner.row + row, corner.column + column + 1, sum.y);
  });
}

struct SpreadItems {
  const IntegralTables* tables;
  static constexpr std::int64_t count(const SpreadRows& task) { return task.rows * task.fit.shell_count; }
  __device__ void operator()(const SpreadRows& task, std::int64_t index) const { spread_row(*tables, task, index); }
};

struct PlaceElements {
  static constexpr int count(const ElementGaussians& task) { return task.pairs.gaussians.count; }
  __device__ void operator()(const ElementGaussians& task, std::int64_t index) const {
    place_pair_elements(task, from_the_end(task.pairs, index));
  }
};

struct ElementGradients {
  const IntegralTables* tables;
  static constexpr int count(const ElementGaussians& task) { return task.pairs.gaussians.count; }
  __device__ void operator()(const ElementGaussians& task, std::int64_t index) const {
    add_pair_element_gradient(*tables, task, from_the_end(task.pairs, index));
  }
};

struct DestroyBlas {
  void operator()(cublasHandle_t handle) const { cublasDestroy(handle); }
};

class CudaExchangeKernels final : public ExchangeKernels {
 public:
  CudaExchangeKernels(std::shared_ptr<Launcher> launcher, std::shared_ptr<const IntegralTables> tables)
      : launcher_(std::move(launcher)), tables_(std::move(tables)) {}

  void factor(std::span<const DensityFactor> tasks) override {
    launcher_->in_batches(
        tasks, [](const DensityFactor&) { return 1; },
        [&](const Batch<DensityFactor>& batch) {
          factor_density<<<batch.grid(1), kFactorThreads, 0, launcher_->stream()>>>(batch.on_device);
          check_launch("factor_density");
        });
  }

  void add_three_centre(const ThreeCentre& task) override { add_three_centre_on(*launcher_, tables_.get(), task); }

  void half_transform(const HalfTransform& task) override {
    const unsigned tiles = blocks_for(task.count, 8 * kMostFragments);
    const dim3 grid = {tiles * blocks_for(task.width, kTransformWarps * kWarp), static_cast<unsigned>(task.rows.size)};
    with_fixed<1, kMostFragments>(
        static_cast<int>(blocks_for(task.count, 8 * static_cast<int>(tiles))), [&](auto fragments) {
          half_transform_kernel<decltype(fragments)::kMost>
              <<<grid, kTransformWarps * kWarp, 0, launcher_->stream()>>>(task, static_cast<int>(tiles));
        });
    check_launch("half_transform_kernel");
  }

  void add_gram(const Gram& task) override {
    constexpr int kEnoughBlocks = 2048;
    const int tiles = lower_tiles(task.half);
    const int depth =
        std::max(256, static_cast<int>(blocks_for(task.length, kWarp * std::max(1, kEnoughBlocks / tiles))) * kWarp);
    gram_kernel<<<dim3(tiles, blocks_for(task.length, depth)), kTileThreads, 0, launcher_->stream()>>>(task, depth);
    check_launch("gram_kernel");
  }

  // cuBLAS is column-major, and so computes out^T = b^T a^T.
  void multiply(const GeneralProduct& task) override {
    const auto flag = [](const Strided<const double>& operand) {
      return operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    };
    check(cublasDgemmStridedBatched_64(blas(), flag(task.b), flag(task.a), task.columns, task.rows, task.depth,
                                       &task.scale, task.b.data, task.b.row_stride, task.b.batch_stride, task.a.data,
                                       task.a.row_stride, task.a.batch_stride, &task.keep, task.out.data,
                                       task.out.row_stride, task.out.batch_stride, task.batch),
          "cublasDgemmStridedBatched");
  }

  void spread(const SpreadRows& task) override {
    for_each_item(*launcher_, std::span(&task, 1), SpreadItems{tables_.get()});
  }
  void place_elements(std::span<const ElementGaussians> tasks) override {
    for_each_item(*launcher_, tasks, PlaceElements{});
  }
  void add_interaction_gradient(const Interaction& task) override {
    add_potentials_and_gradient_on(*launcher_, tables_.get(), std::span(&task, 1));
  }
  void add_element_gradient(std::span<const ElementGaussians> tasks) override {
    for_each_item(*launcher_, tasks, ElementGradients{tables_.get()});
  }

 private:
  /// Made on first use, since pure functionals never need it.
  cublasHandle_t blas() {
    if (!blas_) {
      cublasHandle_t handle = nullptr;
      check(cublasCreate(&handle), "cublasCreate");
      blas_.reset(handle);
      check(cublasSetStream(handle, launcher_->stream()), "cublasSetStream");
    }
    return blas_.get();
  }

  std::shared_ptr<Launcher> launcher_;
  std::shared_ptr<const IntegralTables> tables_;
  std::unique_ptr<cublasContext, DestroyBlas> blas_;
};

}  // namespace

std::unique_ptr<ExchangeKernels> make_exchange_kernels(std::shared_ptr<Launcher> launcher,
                                                       std::shared_ptr<const IntegralTables> tables) {
  return std::make_unique<CudaExchangeKernels>(std::move(launcher), std::move(tables));
}

}  // namespace assay::kernels::dft::on_cuda
