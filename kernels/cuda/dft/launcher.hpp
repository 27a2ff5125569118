// Brings lists of tasks to the device and gives the kernels their streams.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/api/dft_basis.hpp"
#include "kernels/api/stream.hpp"
#include "kernels/cuda/check.hpp"

// Declared only, so that a change to one set of kernels does not compile the others again.
namespace assay::kernels::dft {
struct IntegralTables;
class MatrixKernels;
class IntegralKernels;
class ExchangeKernels;
class RoundedExchangeKernels;
class GridKernels;
}  // namespace assay::kernels::dft

namespace assay::kernels::dft::on_cuda {

using cuda::check;
using cuda::check_launch;

constexpr unsigned blocks_for(std::int64_t items, int per_block) {
  return static_cast<unsigned>((items + per_block - 1) / per_block);
}

struct FreeDevice {
  void operator()(void* pointer) const { cudaFree(pointer); }
};
template <typename T>
using DeviceArray = std::unique_ptr<T, FreeDevice>;

template <typename T>
DeviceArray<T> allocate(std::size_t count) {
  void* pointer = nullptr;
  check(cudaMalloc(&pointer, count * sizeof(T)), "cudaMalloc for the DFT kernels");
  return DeviceArray<T>(static_cast<T*>(pointer));
}

struct FreePinned {
  void operator()(void* pointer) const { cudaFreeHost(pointer); }
};
template <typename T>
using PinnedArray = std::unique_ptr<T, FreePinned>;

template <typename T>
PinnedArray<T> allocate_pinned(std::size_t count) {
  void* pointer = nullptr;
  check(cudaMallocHost(&pointer, count * sizeof(T)), "cudaMallocHost for the DFT kernels");
  return PinnedArray<T>(static_cast<T*>(pointer));
}

/// Tasks of similar size, for one launch: blockIdx.y picks the task, and blocks beyond a task's size return at once.
template <typename Task>
struct Batch {
  const Task* on_device;
  std::vector<Task> tasks;  ///< Largest first.

  template <typename Count>
  [[nodiscard]] std::int64_t largest(const Count& count) const {
    std::int64_t most = 0;
    for (const Task& task : tasks) most = std::max<std::int64_t>(most, count(task));
    return most;
  }

  [[nodiscard]] dim3 grid(std::int64_t blocks) const {
    return {static_cast<unsigned>(blocks), static_cast<unsigned>(tasks.size())};
  }
};

class Launcher {
 public:
  static constexpr int kSideStreams = 8;

  explicit Launcher(Stream& stream);
  ~Launcher();
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  [[nodiscard]] cudaStream_t stream() const { return cuda::native(stream_); }
  void synchronize() { stream_.synchronize(); }

  /// A device copy, valid for the kernels that are launched before the next call.
  template <typename T>
  const T* upload(std::span<const T> values) {
    return static_cast<const T*>(upload_bytes(values.data(), values.size_bytes()));
  }

  /// Calls launch(batch) for tasks within a factor of four in `size`, so that few blocks are launched in vain.
  template <typename Task, typename Size, typename Launch>
  void in_batches(std::span<const Task> tasks, const Size& size, const Launch& launch) {
    std::vector<const Task*> sorted;
    sorted.reserve(tasks.size());
    for (const Task& task : tasks) sorted.push_back(&task);
    std::sort(sorted.begin(), sorted.end(), [&](const Task* a, const Task* b) { return size(*a) > size(*b); });
    for (auto next = sorted.begin(); next != sorted.end() && size(**next) > 0;) {
      const auto largest = size(**next);
      Batch<Task> batch{};
      while (next != sorted.end() && 4 * size(**next) >= largest && batch.tasks.size() < kMostTasks) {
        batch.tasks.push_back(**next++);
      }
      batch.on_device = upload(std::span<const Task>(batch.tasks));
      launch(batch);
    }
  }

  /// Between fork() and join(), kernels that are too small to fill the card may run side by side.
  void fork();
  [[nodiscard]] cudaStream_t side(int index) const { return sides_.at(index % kSideStreams); }
  void join();

 private:
  static constexpr std::size_t kMostTasks = 4096;
  static constexpr std::size_t kRingBytes = std::size_t{8} << 20;

  const void* upload_bytes(const void* data, std::size_t bytes);

  Stream& stream_;
  PinnedArray<std::byte> host_ring_;
  DeviceArray<std::byte> device_ring_;
  std::size_t used_ = 0;
  std::array<cudaEvent_t, 2> half_done_{};  ///< The copies from each half of the host ring.
  std::array<cudaStream_t, kSideStreams> sides_{};
  cudaEvent_t marker_ = nullptr;
};

std::unique_ptr<MatrixKernels> make_matrix_kernels(std::shared_ptr<Launcher> launcher);
std::unique_ptr<IntegralKernels> make_integral_kernels(std::shared_ptr<Launcher> launcher,
                                                       std::shared_ptr<const IntegralTables> tables);
std::unique_ptr<ExchangeKernels> make_exchange_kernels(std::shared_ptr<Launcher> launcher,
                                                       std::shared_ptr<const IntegralTables> tables);
std::unique_ptr<RoundedExchangeKernels> make_rounded_exchange_kernels(std::shared_ptr<Launcher> launcher);
std::unique_ptr<GridKernels> make_grid_kernels(std::shared_ptr<Launcher> launcher);

/// Whether the kernels were compiled for Ampere or later, as split_half.cuh needs.
bool has_split_halves();

}  // namespace assay::kernels::dft::on_cuda
