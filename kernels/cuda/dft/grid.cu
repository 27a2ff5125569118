#include "kernels/cuda/dft/chunk.cuh"

#include "kernels/math/screening.hpp"

namespace assay::kernels::dft::on_cuda {
namespace {

struct WeighPoints {
  static constexpr std::int64_t count(const GridSetup& task) { return task.grid.point_count(); }
  __device__ void operator()(const GridSetup& task, std::int64_t index) const { weigh_point(task, index); }
};

struct CountPrimitives {
  static constexpr std::int64_t count(const GridSetup& task) {
    return std::int64_t{task.grid.block_count} * task.grid.shell_count;
  }
  __device__ void operator()(const GridSetup& task, std::int64_t index) const { count_kept_primitives(task, index); }
};

struct PackChunks {
  static constexpr int count(const GridSetup& task) { return packing_count(task); }
  __device__ void operator()(const GridSetup& task, std::int64_t index) const {
    pack_chunks(task, static_cast<int>(index));
  }
};

struct SumFields {
  static constexpr std::int64_t count(const FieldSum& task) { return task.count; }
  __device__ void operator()(const FieldSum& task, std::int64_t index) const { sum_fields(task, index); }
};

constexpr int kCountThreads = 1024;

__global__ void __launch_bounds__(kCountThreads) integrate_density(const ElectronCount* tasks) {
  const ElectronCount task = tasks[blockIdx.x];
  double sum = 0;
#pragma unroll 8
  for (std::int64_t point = threadIdx.x; point < task.points; point += kCountThreads)
    sum += task.weights[point] * task.fields[point].scalar;
  __shared__ double partial[kCountThreads / kWarp];
  sum = block_sum(sum, partial);
  if (threadIdx.x == 0) *task.out = sum;
}

struct WeightShares {
  static constexpr std::int64_t count(const WeightGradient& task) {
    return task.grid.point_count() / WeightGradient::kPointsPerItem;
  }
  __device__ void operator()(const WeightGradient& task, std::int64_t index) const { add_weight_shares(task, index); }
};

class CudaGridKernels final : public GridKernels {
 public:
  explicit CudaGridKernels(std::shared_ptr<Launcher> launcher) : launcher_(std::move(launcher)) {}

  void set_up(std::span<const GridSetup> tasks) override {
    for_each_item(*launcher_, tasks, WeighPoints{});
    for_each_item(*launcher_, tasks, CountPrimitives{});
    for_each_item(*launcher_, tasks, PackChunks{});
  }

  void evaluate_density(std::span<const GridPass> tasks) override { evaluate_density_on(*launcher_, tasks); }

  void count_electrons(std::span<const ElectronCount> tasks) override {
    if (tasks.empty()) return;
    integrate_density<<<tasks.size(), kCountThreads, 0, launcher_->stream()>>>(launcher_->upload(tasks));
    check_launch("integrate_density");
  }

  void add_fields(std::span<const FieldSum> tasks) override { for_each_item(*launcher_, tasks, SumFields{}); }
  void add_potential(std::span<const GridPass> tasks) override { add_potential_on(*launcher_, tasks); }

  void add_gradient(std::span<const GridGradient> tasks) override { add_orbital_gradient_on(*launcher_, tasks); }

  void add_weight_gradient(std::span<const WeightGradient> tasks) override {
    for_each_item(*launcher_, tasks, WeightShares{});
  }

 private:
  std::shared_ptr<Launcher> launcher_;
};

}  // namespace

bool has_split_halves() {
  static const bool kCompiled = [] {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, integrate_density), "loading a DFT kernel");
    return attributes.ptxVersion >= 80;
  }();
  return kCompiled;
}

std::unique_ptr<GridKernels> make_grid_kernels(std::shared_ptr<Launcher> launcher) {
  return std::make_unique<CudaGridKernels>(std::move(launcher));
}

}  // namespace assay::kernels::dft::on_cuda
