// A block first works out the jumps or states of 256 rows or columns, one to a thread, and then shares them.
#include "kernels/api/lu.hpp"
#include "kernels/cuda/lu/launch.cuh"

namespace assay::kernels::cuda {
namespace {

constexpr int kTile = kLuThreads;

__device__ int tile_extent(std::int64_t first, std::int64_t size) {
  return size - first < kTile ? static_cast<int>(size - first) : kTile;
}

/// The index along `axis` at which a tile that starts at `first` meets the diagonal, or one outside the tile.
__device__ std::int64_t diagonal_in_tile(CyclicAxis axis, std::int64_t global, std::int64_t first) {
  return axis.owns(global) ? axis.count_below(global) - first : -1;
}

template <class T>
__global__ void __launch_bounds__(kTile)
    generate_kernel(LinearSystem system, CyclicLayout layout, double scale, MatrixView<T> local) {
  __shared__ std::uint64_t states[kTile];
  const std::int64_t first_row = std::int64_t{blockIdx.y} * kTile;
  states[threadIdx.x] = LinearSystem::row_state(layout.rows.to_global(first_row + threadIdx.x));
  __syncthreads();
  const std::int64_t j = thread_in_grid();
  if (j >= local.columns) return;
  const std::int64_t column = layout.columns.to_global(j);
  const Jump jump = system.column_jump(column);
  const std::int64_t diagonal = diagonal_in_tile(layout.rows, column, first_row);
  const int height = tile_extent(first_row, local.rows);
  for (int i = 0; i < height; ++i) {
    local(first_row + i, j) = static_cast<T>(scale * system.entry(states[i], jump, i == diagonal));
  }
}

__global__ void __launch_bounds__(kTile)
    multiply_kernel(LinearSystem system, CyclicLayout layout, std::span<const double> x, std::span<double> product,
                    std::span<double> magnitudes) {
  __shared__ std::uint64_t multipliers[kTile];
  __shared__ std::uint64_t increments[kTile];
  __shared__ double x_tile[kTile];
  const std::int64_t i = thread_in_grid();
  const std::int64_t row = layout.rows.to_global(i);
  const std::uint64_t state = LinearSystem::row_state(row);
  const auto columns = static_cast<std::int64_t>(x.size());
  double sum = 0;
  double magnitude = 0;
  for (std::int64_t first = 0; first < columns; first += kTile) {
    __syncthreads();
    if (const std::int64_t j = first + threadIdx.x; j < columns) {
      const Jump jump = system.column_jump(layout.columns.to_global(j));
      multipliers[threadIdx.x] = jump.multiplier;
      increments[threadIdx.x] = jump.increment;
      x_tile[threadIdx.x] = x[j];
    }
    __syncthreads();
    const std::int64_t diagonal = diagonal_in_tile(layout.columns, row, first);
    const int width = tile_extent(first, columns);
    for (int j = 0; j < width; ++j) {
      const double entry = system.entry(state, {multipliers[j], increments[j]}, j == diagonal);
      sum += entry * x_tile[j];
      magnitude += fabs(entry);
    }
  }
  if (i < static_cast<std::int64_t>(product.size())) {
    product[i] = sum;
    magnitudes[i] = magnitude;
  }
}

class Generator final : public LuGenerator {
 public:
  explicit Generator(cudaStream_t stream) : stream_(stream) {}

  void generate(LinearSystem system, CyclicLayout layout, MatrixView<double> local) override {
    launch(system, layout, 1, local);
  }

  void generate(LinearSystem system, CyclicLayout layout, double scale, MatrixView<float> local) override {
    launch(system, layout, scale, local);
  }

  void multiply(LinearSystem system, CyclicLayout layout, std::span<const double> x, std::span<double> product,
                std::span<double> magnitudes) override {
    if (product.empty()) return;
    multiply_kernel<<<blocks_for(std::ssize(product), kTile), kTile, 0, stream_>>>(system, layout, x, product,
                                                                                   magnitudes);
    check_launch("multiply");
  }

 private:
  template <class T>
  void launch(LinearSystem system, CyclicLayout layout, double scale, MatrixView<T> local) {
    if (local.empty()) return;
    const dim3 grid(blocks_for(local.columns, kTile), blocks_for(local.rows, kTile));
    generate_kernel<<<grid, kTile, 0, stream_>>>(system, layout, scale, local);
    check_launch("generate");
  }

  cudaStream_t stream_;
};

}  // namespace

std::unique_ptr<LuGenerator> make_lu_generator(Stream& stream) { return std::make_unique<Generator>(native(stream)); }

}  // namespace assay::kernels::cuda
