#include <cusolverDn.h>

#include "kernels/api/error.hpp"
#include "kernels/cuda/dft/tile_product.cuh"

namespace assay::kernels::dft::on_cuda {
namespace {

constexpr int product_tiles(const Product& task) {
  return task.symmetry != Symmetry::kNone ? lower_tiles(task.out) : tiles_across(task.out) * tiles_across(task.out);
}

__global__ void __launch_bounds__(kTileThreads, 4) multiply_tiles(const Product* tasks) {
  const Product task = tasks[blockIdx.y];
  const Matrix out = task.out;
  const auto tile = static_cast<int>(blockIdx.x);
  if (tile >= product_tiles(task)) return;
  const bool mirrored = task.symmetry != Symmetry::kNone;
  const bool commutator = task.symmetry == Symmetry::kCommutator;
  const TileCorner corner =
      mirrored ? lower_tile(tile) : TileCorner{tile / tiles_across(out) * kTile, tile % tiles_across(out) * kTile};
  const auto rows = [&](const double* matrix) { return rows_from(matrix, out.stride(), corner.row); };
  const auto columns = [&](const double* matrix) { return rows_from(matrix, out.stride(), corner.column); };
  TileProduct product(rows(commutator ? task.b : task.a), columns(commutator ? task.a : task.b), 0, product_depth(out),
                      mirrored && corner.row == corner.column);
  if (commutator) product.subtract_from(rows(task.a), columns(task.b), 0, product_depth(out));
  product.for_each([&](int row, int column, double2 sum) {
    const double2 value = {task.scale * sum.x, task.scale * sum.y};
    if (mirrored) {
      store_mirrored(out, corner.row + row, corner.column + column, value, commutator ? -1 : 1);
    } else {
      pair_at(&out(corner.row + row, corner.column + column)) = value;
    }
  });
}

constexpr int kSquareThreads = 256;

constexpr int squares(const Combination& task) { return static_cast<int>(task.out.elements() / (kWarp * kWarp)); }

/// A block takes a square of 32 x 32, so that the lines of a transposed term are used up while they are in cache.
__global__ void __launch_bounds__(kSquareThreads) combine_squares(const Combination* tasks) {
  constexpr int kRowStep = kSquareThreads / kWarp;
  const Combination& task = shared_task(tasks);
  if (static_cast<int>(blockIdx.x) >= squares(task)) return;
  const std::int64_t ld = task.out.stride();
  const auto across = static_cast<unsigned>(ld / kWarp);
  const auto first_row = static_cast<int>(blockIdx.x / across * kWarp + threadIdx.x / kWarp);
  const auto column = static_cast<int>(blockIdx.x % across * kWarp + threadIdx.x % kWarp);
  double sums[kWarp / kRowStep];
#pragma unroll
  for (int n = 0; n < kWarp / kRowStep; ++n) {
    sums[n] = first_row + n * kRowStep == column && column < task.shifted ? task.shift : 0;
  }
  for (const Term& term : task.terms) {
    if (term.matrix == nullptr) break;
    const double* first = term.matrix + (term.transposed ? column * ld + first_row : first_row * ld + column);
    const std::int64_t step = term.transposed ? kRowStep : kRowStep * ld;
#pragma unroll
    for (int n = 0; n < kWarp / kRowStep; ++n) sums[n] += term.factor * first[n * step];
  }
#pragma unroll
  for (int n = 0; n < kWarp / kRowStep; ++n) task.out(first_row + n * kRowStep, column) = sums[n];
}

constexpr int kDotThreads = 1024;

__global__ void __launch_bounds__(kDotThreads) dot_products(const DotProduct* tasks) {
  const DotProduct task = tasks[blockIdx.y];
  double sum = 0;
#pragma unroll 4
  for (std::int64_t n = 2 * std::int64_t{threadIdx.x}; n < task.count; n += 2 * std::int64_t{kDotThreads}) {
    const double2 a = __ldg(&pair_at(task.a + n));
    const double2 b = __ldg(&pair_at(task.b + n));
    sum += a.x * b.x + a.y * b.y;
  }
  __shared__ double partial[kDotThreads / kWarp];
  sum = block_sum(sum, partial);
  if (threadIdx.x == 0) *task.out = sum;
}

constexpr int kSolveWarps = 16;

/// half = U^T in, 32 columns to a block, the longest first.
__global__ void __launch_bounds__(kSolveWarps* kWarp) apply_transposed(const FactoredSolve* tasks) {
  const FactoredSolve task = tasks[blockIdx.y];
  const int first = task.factor.stride() - static_cast<int>(blockIdx.x + 1) * kWarp;
  if (first < 0) return;
  const int rows = task.upper_triangular ? first + kWarp : task.factor.stride();
  double sum = 0;
#pragma unroll 8
  for (int row = warp_index(); row < rows; row += kSolveWarps) {
    sum += __ldg(&task.factor(row, first + lane_index())) * __ldg(task.in + row);
  }
  __shared__ double partial[kSolveWarps][kWarp];
  partial[threadIdx.x / kWarp][lane_index()] = sum;
  __syncthreads();
  if (threadIdx.x >= kWarp) return;
  for (int warp = 1; warp < kSolveWarps; ++warp) sum += partial[warp][lane_index()];
  task.half[first + lane_index()] = sum;
}

/// out = U half, a warp to a row.
__global__ void __launch_bounds__(kSolveWarps* kWarp) apply_factor(const FactoredSolve* tasks) {
  const FactoredSolve task = tasks[blockIdx.y];
  const int row = static_cast<int>(blockIdx.x) * kSolveWarps + warp_index();
  if (row >= task.factor.size) return;
  const int first = task.upper_triangular ? row / kWarp * kWarp : 0;
  double sum = 0;
#pragma unroll 8
  for (int column = first + lane_index(); column < task.factor.stride(); column += kWarp) {
    sum += __ldg(&task.factor(row, column)) * __ldg(task.half + column);
  }
  sum = warp_sum(sum);
  if (lane_index() == 0) task.out[row] = sum;
}

__global__ void scale_each_row(Matrix matrix, const double* factors) {
  const auto row = static_cast<int>(blockIdx.x);
  for (int column = static_cast<int>(threadIdx.x); column < matrix.size; column += kItemThreads) {
    matrix(row, column) *= factors[row];
  }
}

__global__ void swap_triangles(Matrix matrix) {
  const auto row = static_cast<int>(blockIdx.x);
  for (int column = static_cast<int>(threadIdx.x); column < row; column += kItemThreads) {
    const double lower = matrix(row, column);
    matrix(row, column) = matrix(column, row);
    matrix(column, row) = lower;
  }
}

struct DestroySolver {
  void operator()(cusolverDnHandle_t handle) const { cusolverDnDestroy(handle); }
};

class CudaMatrixKernels final : public MatrixKernels {
 public:
  explicit CudaMatrixKernels(std::shared_ptr<Launcher> launcher) : launcher_(std::move(launcher)) {}

  void multiply(std::span<const Product> tasks) override {
    launcher_->in_batches(tasks, product_tiles, [&](const Batch<Product>& batch) {
      multiply_tiles<<<batch.grid(batch.largest(product_tiles)), kTileThreads, 0, launcher_->stream()>>>(
          batch.on_device);
      check_launch("multiply_tiles");
    });
  }

  void combine(std::span<const Combination> tasks) override {
    launcher_->in_batches(tasks, squares, [&](const Batch<Combination>& batch) {
      combine_squares<<<batch.grid(batch.largest(squares)), kSquareThreads, 0, launcher_->stream()>>>(batch.on_device);
      check_launch("combine_squares");
    });
  }

  void dot(std::span<const DotProduct> tasks) override {
    launcher_->in_batches(
        tasks, [](const DotProduct&) { return 1; },
        [&](const Batch<DotProduct>& batch) {
          dot_products<<<batch.grid(1), kDotThreads, 0, launcher_->stream()>>>(batch.on_device);
          check_launch("dot_products");
        });
  }

  void invert_cholesky(std::span<const InverseCholesky> tasks) override { invert_cholesky_on(*launcher_, tasks); }

  void solve(std::span<const FactoredSolve> tasks) override {
    const auto size = [](const FactoredSolve& task) { return task.factor.stride(); };
    launcher_->in_batches(tasks, size, [&](const Batch<FactoredSolve>& batch) {
      const std::int64_t rows = batch.largest(size);
      apply_transposed<<<batch.grid(rows / kWarp), kSolveWarps * kWarp, 0, launcher_->stream()>>>(batch.on_device);
      apply_factor<<<batch.grid(rows / kSolveWarps), kSolveWarps * kWarp, 0, launcher_->stream()>>>(batch.on_device);
      check_launch("the factored solve");
    });
  }

  std::vector<bool> purify(std::span<const Purification> tasks) override {
    if (tasks.size() > log_capacity_) {
      log_capacity_ = std::max<std::size_t>(2 * tasks.size(), 768);
      logs_ = allocate_pinned<PurificationLog>(log_capacity_);
    }
    return purify_on(*launcher_, tasks, logs_.get());
  }

  std::vector<double> diagonalise(Matrix matrix, int rank) override {
    try {
      return eigenvalues_and_vectors(matrix, rank);
    } catch (const OutOfMemory&) {
      cudaGetLastError();  // The refusal would otherwise be blamed on the next launch.
      return {};
    }
  }

  void transpose(Matrix matrix) override {
    swap_triangles<<<matrix.size, kItemThreads, 0, launcher_->stream()>>>(matrix);
    check_launch("swap_triangles");
  }

  void scale_rows(Matrix matrix, std::span<const double> factors) override {
    scale_each_row<<<factors.size(), kItemThreads, 0, launcher_->stream()>>>(matrix, launcher_->upload(factors));
    check_launch("scale_each_row");
  }

 private:
  std::vector<double> eigenvalues_and_vectors(Matrix matrix, int rank) {
    constexpr auto kVectors = CUSOLVER_EIG_MODE_VECTOR;
    constexpr auto kOurLowerTriangle = CUBLAS_FILL_MODE_UPPER;
    const DeviceArray<double> values = allocate<double>(rank);
    const DeviceArray<int> status = allocate<int>(1);
    std::size_t device_bytes = 0;
    std::size_t host_bytes = 0;
    check(
        cusolverDnXsyevd_bufferSize(solver(), nullptr, kVectors, kOurLowerTriangle, rank, CUDA_R_64F, matrix.data,
                                    matrix.stride(), CUDA_R_64F, values.get(), CUDA_R_64F, &device_bytes, &host_bytes),
        "cusolverDnXsyevd_bufferSize");
    const DeviceArray<std::byte> on_device = allocate<std::byte>(device_bytes);
    std::vector<std::byte> on_host(host_bytes);
    check(cusolverDnXsyevd(solver(), nullptr, kVectors, kOurLowerTriangle, rank, CUDA_R_64F, matrix.data,
                           matrix.stride(), CUDA_R_64F, values.get(), CUDA_R_64F, on_device.get(), device_bytes,
                           on_host.data(), host_bytes, status.get()),
          "cusolverDnXsyevd");
    launcher_->synchronize();
    int failure = 0;
    std::vector<double> eigenvalues(rank);
    check(cudaMemcpy(&failure, status.get(), sizeof(int), cudaMemcpyDeviceToHost), "cudaMemcpy");
    check(cudaMemcpy(eigenvalues.data(), values.get(), rank * sizeof(double), cudaMemcpyDeviceToHost), "cudaMemcpy");
    return failure == 0 ? eigenvalues : std::vector<double>();
  }

  /// Made on first use: most runs never need it, and it is slow to start.
  cusolverDnHandle_t solver() {
    if (!solver_) {
      cusolverDnHandle_t handle = nullptr;
      check(cusolverDnCreate(&handle), "cusolverDnCreate");
      solver_.reset(handle);
      check(cusolverDnSetStream(handle, launcher_->stream()), "cusolverDnSetStream");
    }
    return solver_.get();
  }

  std::shared_ptr<Launcher> launcher_;
  std::unique_ptr<cusolverDnContext, DestroySolver> solver_;
  PinnedArray<PurificationLog> logs_;
  std::size_t log_capacity_ = 0;
};

}  // namespace

std::unique_ptr<MatrixKernels> make_matrix_kernels(std::shared_ptr<Launcher> launcher) {
  return std::make_unique<CudaMatrixKernels>(std::move(launcher));
}

}  // namespace assay::kernels::dft::on_cuda
