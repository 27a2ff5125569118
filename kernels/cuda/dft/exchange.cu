#include "kernels/cuda/dft/coulomb.cuh"
#include "kernels/cuda/dft/exchange.hpp"
#include "kernels/math/exchange.hpp"

namespace assay::kernels::dft::on_cuda {
namespace {

constexpr int kFactorWarps = 8;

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

/// One row of the factor. Every block finds the same pivot and takes 32 columns, whose sums its warps share. The
/// scratch holds the remaining diagonal for even and for odd rows, and then the least pivot.
__global__ void __launch_bounds__(kFactorWarps* kWarp) factor_row(const DensityFactor* tasks, int row) {
  const DensityFactor task = tasks[blockIdx.y];
  const int size = task.density.size;
  const int stride = task.density.stride();
  const int column = static_cast<int>(blockIdx.x) * kWarp + lane_index();
  if (row >= task.rank || column >= stride) return;
  const auto remainder = [&](int n) { return row == 0 ? task.density(n, n) : task.scratch[row % 2 * stride + n]; };
  Pivot pivot = {-1, 0};
  for (auto n = static_cast<int>(threadIdx.x); n < size; n += kFactorWarps * kWarp) {
    if (const double value = remainder(n); value > pivot.value) pivot = {value, n};
  }
  __shared__ Pivot candidates[kFactorWarps];
  pivot = warp_pivot(pivot);
  if (lane_index() == 0) candidates[threadIdx.x / kWarp] = pivot;
  __syncthreads();
  pivot = warp_pivot(candidates[lane_index() % kFactorWarps]);

  double sum = 0;
#pragma unroll 8
  for (int earlier = warp_index(); earlier < row; earlier += kFactorWarps)
    sum += task.rows(earlier, pivot.index) * task.rows(earlier, column);
  __shared__ double sums[kFactorWarps][kWarp];
  sums[threadIdx.x / kWarp][lane_index()] = sum;
  __syncthreads();
  if (threadIdx.x >= kWarp || column >= size) return;
  for (int warp = 1; warp < kFactorWarps; ++warp) sum += sums[warp][lane_index()];
  double& least = task.scratch[2 * std::int64_t{stride}];
  if (row == 0 && column == 0) least = kLeastPivot * pivot.value;
  const double scale = pivot.value > (row == 0 ? 0 : least) ? rsqrt(pivot.value) : 0;
  const double value = scale * (task.density(pivot.index, column) - sum);
  task.rows(row, column) = value;
  task.scratch[(row + 1) % 2 * stride + column] = remainder(column) - value * value;
}

class CudaExchangeKernels final : public ExchangeKernels {
 public:
  CudaExchangeKernels(std::shared_ptr<Launcher> launcher, std::shared_ptr<const IntegralTables> tables)
      : launcher_(std::move(launcher)), tables_(std::move(tables)) {}

  void factor(std::span<const DensityFactor> tasks) override {
    const auto blocks = [](const DensityFactor& task) { return task.density.stride() / kWarp; };
    launcher_->in_batches(tasks, blocks, [&](const Batch<DensityFactor>& batch) {
      const dim3 grid = batch.grid(batch.largest(blocks));
      const std::int64_t rows = batch.largest([](const DensityFactor& task) { return task.rank; });
      for (int row = 0; row < rows; ++row)
        factor_row<<<grid, kFactorWarps * kWarp, 0, launcher_->stream()>>>(batch.on_device, row);
      check_launch("factor_row");
    });
  }

  void add_three_centre(const ThreeCentre& task) override { add_three_centre_on(*launcher_, tables_.get(), task); }

  void half_transform(const HalfTransform& task) override { half_transform_on(*launcher_, task); }
  void pair_transform(const PairTransform& task) override { pair_transform_on(*launcher_, task); }
  void add_gram(const Gram& task) override { add_gram_on(*launcher_, task); }
  void multiply(const GeneralProduct& task) override { multiply_on(*launcher_, task); }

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
  std::shared_ptr<Launcher> launcher_;
  std::shared_ptr<const IntegralTables> tables_;
};

}  // namespace

std::unique_ptr<ExchangeKernels> make_exchange_kernels(std::shared_ptr<Launcher> launcher,
                                                       std::shared_ptr<const IntegralTables> tables) {
  return std::make_unique<CudaExchangeKernels>(std::move(launcher), std::move(tables));
}

}  // namespace assay::kernels::dft::on_cuda
