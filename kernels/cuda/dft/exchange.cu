#include <cublas_v2.h>

#include "kernels/cuda/dft/coulomb.cuh"
#include "kernels/cuda/dft/exchange.hpp"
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

  void half_transform(const HalfTransform& task) override { half_transform_on(*launcher_, task); }
  void pair_transform(const PairTransform& task) override { pair_transform_on(*launcher_, task); }
  void add_gram(const Gram& task) override { add_gram_on(*launcher_, task); }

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
