// cuSOLVER's batched eigensolver takes matrices of one size. Each is therefore padded with eigenvalues above its own,
// which do not couple to it and come last.
#include <cusolverDn.h>

#include <map>

#include "kernels/api/dft_eigensolver.hpp"
#include "kernels/api/error.hpp"
#include "kernels/cuda/dft/primitives.cuh"

namespace assay::kernels::dft::on_cuda {
namespace {

constexpr int kCopyThreads = 1024;

/// A call for a batch costs about as much as this many calls for one matrix.
constexpr std::size_t kSmallestBatch = 6;
constexpr std::int64_t kMostBatchElements = std::int64_t{8} << 20;

__global__ void __launch_bounds__(kCopyThreads) pack_and_pad(const Eigenproblem* tasks, double* packed, int size) {
  const Eigenproblem task = tasks[blockIdx.x];
  const Matrix out = {packed + std::int64_t{size} * size * blockIdx.x, size};
  double square = 0;
  for (int row = warp_index(); row < size; row += kCopyThreads / kWarp) {
    for (int column = lane_index(); column < size; column += kWarp) {
      const double value = task.matrix(row, column);
      out(row, column) = value;
      square += value * value;
    }
  }
  __shared__ double partial[kCopyThreads / kWarp];
  square = block_sum(square, partial);
  if (threadIdx.x > 0) return;
  for (int row = task.rank; row < size; ++row) out(row, row) = sqrt(square) + 1;
}

__global__ void __launch_bounds__(kCopyThreads) unpack(const Eigenproblem* tasks, double* packed, int size) {
  const Eigenproblem task = tasks[blockIdx.x];
  const Matrix in = {packed + std::int64_t{size} * size * blockIdx.x, size};
  for (int row = warp_index(); row < task.rank; row += kCopyThreads / kWarp) {
    for (int column = lane_index(); column < task.rank; column += kWarp) task.matrix(row, column) = in(row, column);
  }
}

/// Device memory that only grows, since freeing it waits for the whole device.
template <typename T>
class Workspace {
 public:
  T* room(std::size_t count) {
    if (count <= capacity_) return values_.get();
    values_.reset();
    capacity_ = 0;
    values_ = allocate<T>(count);
    capacity_ = count;
    return values_.get();
  }

 private:
  DeviceArray<T> values_;
  std::size_t capacity_ = 0;
};

class CudaEigensolver final : public Eigensolver {
 public:
  explicit CudaEigensolver(Stream& stream) : stream_(stream) {
    check(cusolverDnCreate(&solver_), "cusolverDnCreate");
    check(cusolverDnSetStream(solver_, cuda::native(stream)), "cusolverDnSetStream");
    check(cusolverDnCreateParams(&parameters_), "cusolverDnCreateParams");
  }
  ~CudaEigensolver() override {
    cusolverDnDestroyParams(parameters_);
    cusolverDnDestroy(solver_);
  }
  CudaEigensolver(const CudaEigensolver&) = delete;
  CudaEigensolver& operator=(const CudaEigensolver&) = delete;

  std::vector<std::vector<double>> diagonalise(std::span<const Eigenproblem> tasks) override {
    std::map<int, std::vector<std::size_t>> by_size;
    for (std::size_t n = 0; n < tasks.size(); ++n) by_size[Matrix{nullptr, tasks[n].rank}.stride()].push_back(n);
    std::vector<std::vector<double>> values(tasks.size());
    for (const auto& [size, members] : by_size) {
      auto most = static_cast<std::size_t>(std::max<std::int64_t>(1, kMostBatchElements / size / size));
      for (std::span<const std::size_t> left = members; !left.empty() && most > 0;) {
        const auto batch = left.first(std::min(most, left.size()));
        try {
          solve(tasks, batch, size, values);
          left = left.subspan(batch.size());
        } catch (const OutOfMemory&) {
          cudaGetLastError();  // The refusal would otherwise be blamed on the next launch.
          most = batch.size() / 2;
        }
      }
      if (std::int64_t{size} * size > kMostBatchElements) {  // The engine leaves this much free only for its molecule.
        packed_ = {};
        scratch_ = {};
      }
    }
    return values;
  }

 private:
  static constexpr auto kVectors = CUSOLVER_EIG_MODE_VECTOR;
  static constexpr auto kTriangle = CUBLAS_FILL_MODE_LOWER;
  static constexpr auto kReal = CUDA_R_64F;

  void solve(std::span<const Eigenproblem> all, std::span<const std::size_t> batch, int size,
             std::vector<std::vector<double>>& results) {
    std::vector<Eigenproblem> tasks;
    for (const std::size_t n : batch) tasks.push_back(all[n]);
    const std::size_t count = tasks.size();
    Eigenproblem* on_device = tasks_.room(count);
    double* packed = packed_.room(count * size * size);
    double* values = values_.room(count * size);
    int* status = status_.room(count);
    stream_.copy(on_device, tasks.data(), static_cast<std::int64_t>(count * sizeof(Eigenproblem)));
    pack_and_pad<<<count, kCopyThreads, 0, cuda::native(stream_)>>>(on_device, packed, size);
    check_launch("pack_and_pad");
    if (!solve_together(packed, size, count, values, status)) {
      for (std::size_t n = 0; n < count; ++n) solve_one(packed + n * size * size, size, values + n * size, status + n);
    }
    unpack<<<count, kCopyThreads, 0, cuda::native(stream_)>>>(on_device, packed, size);
    check_launch("unpack");
    stream_.synchronize();
    std::vector<double> found(count * size);
    std::vector<int> failures(count);
    stream_.copy(found.data(), values, static_cast<std::int64_t>(found.size() * sizeof(double)));
    stream_.copy(failures.data(), status, static_cast<std::int64_t>(count * sizeof(int)));
    stream_.synchronize();
    for (std::size_t n = 0; n < count; ++n) {
      const double* first = found.data() + n * size;
      if (failures[n] == 0) results[batch[n]].assign(first, first + tasks[n].rank);
    }
  }

  /// False if the batch is too small to pay, or cuSOLVER is older than that of CUDA 12.8.
  bool solve_together([[maybe_unused]] double* matrices, [[maybe_unused]] int size, std::size_t count,
                      [[maybe_unused]] double* values, [[maybe_unused]] int* status) {
    if (count < kSmallestBatch) return false;
#if CUSOLVER_VERSION >= 11702
    const auto batch = static_cast<std::int64_t>(count);
    std::size_t device_bytes = 0;
    std::size_t host_bytes = 0;
    check(cusolverDnXsyevBatched_bufferSize(solver_, parameters_, kVectors, kTriangle, size, kReal, matrices, size,
                                            kReal, values, kReal, &device_bytes, &host_bytes, batch),
          "cusolverDnXsyevBatched_bufferSize");
    on_host_.resize(std::max(on_host_.size(), host_bytes));
    check(cusolverDnXsyevBatched(solver_, parameters_, kVectors, kTriangle, size, kReal, matrices, size, kReal, values,
                                 kReal, scratch_.room(device_bytes), device_bytes, on_host_.data(), host_bytes, status,
                                 batch),
          "cusolverDnXsyevBatched");
    return true;
#else
    return false;
#endif
  }

  void solve_one(double* matrix, int size, double* values, int* status) {
    std::size_t device_bytes = 0;
    std::size_t host_bytes = 0;
    check(cusolverDnXsyevd_bufferSize(solver_, parameters_, kVectors, kTriangle, size, kReal, matrix, size, kReal,
                                      values, kReal, &device_bytes, &host_bytes),
          "cusolverDnXsyevd_bufferSize");
    on_host_.resize(std::max(on_host_.size(), host_bytes));
    check(cusolverDnXsyevd(solver_, parameters_, kVectors, kTriangle, size, kReal, matrix, size, kReal, values, kReal,
                           scratch_.room(device_bytes), device_bytes, on_host_.data(), host_bytes, status),
          "cusolverDnXsyevd");
  }

  Stream& stream_;
  cusolverDnHandle_t solver_ = nullptr;
  cusolverDnParams_t parameters_ = nullptr;
  Workspace<Eigenproblem> tasks_;
  Workspace<double> packed_;
  Workspace<double> values_;
  Workspace<int> status_;
  Workspace<std::byte> scratch_;
  std::vector<std::byte> on_host_;
};

}  // namespace

std::unique_ptr<Eigensolver> make_eigensolver(Stream& stream) { return std::make_unique<CudaEigensolver>(stream); }

}  // namespace assay::kernels::dft::on_cuda
