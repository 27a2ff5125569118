#include "kernels/cuda/health/health_kernels.hpp"

#include <algorithm>
#include <bit>

#include "kernels/cuda/check.hpp"
#include "kernels/cuda/health/product.hpp"
#include "kernels/math/health.hpp"

namespace assay::kernels::cuda {
namespace {

using Counter = unsigned long long;  // As the atomics take it.

constexpr int kThreads = 256;
constexpr int kWarp = 32;

/// What the kernels find. All zero to begin with.
struct Tally {
  Counter count;
  Counter bits;
  Counter complement_of_first;
  double error;
  double norm;
};

unsigned blocks_for(std::int64_t count) {
  return static_cast<unsigned>(std::clamp<std::int64_t>((count + kThreads - 1) / kThreads, 1, 4096));
}

__device__ std::int64_t first_item() { return std::int64_t{blockIdx.x} * kThreads + threadIdx.x; }

__device__ std::int64_t item_stride() { return std::int64_t{gridDim.x} * kThreads; }

template <typename T>
__device__ T warp_sum(T value) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

__global__ void write_pattern_kernel(ulonglong2* pairs, std::int64_t count, WordPattern pattern) {
  for (std::int64_t i = first_item(); i < count; i += item_stride()) {
    pairs[i] = {pattern_word(pattern, 2 * i), pattern_word(pattern, 2 * i + 1)};
  }
}

__device__ void note_mismatch(Counter wrong, std::int64_t index, Tally& own) {
  if (wrong == 0) return;
  if (own.count++ == 0) own.complement_of_first = ~static_cast<Counter>(index);
  own.bits |= wrong;
}

__global__ void compare_pattern_kernel(const ulonglong2* pairs, std::int64_t count, WordPattern pattern, Tally* tally) {
  Tally own{};
  for (std::int64_t i = first_item(); i < count; i += item_stride()) {
    const ulonglong2 pair = pairs[i];
    note_mismatch(pair.x ^ pattern_word(pattern, 2 * i), pattern.first + 2 * i, own);
    note_mismatch(pair.y ^ pattern_word(pattern, 2 * i + 1), pattern.first + 2 * i + 1, own);
  }
  if (own.count == 0) return;
  atomicAdd(&tally->count, own.count);
  atomicOr(&tally->bits, own.bits);
  atomicMax(&tally->complement_of_first, own.complement_of_first);
}

__global__ void write_random_kernel(void* data, std::int64_t count, DataType type, std::uint64_t seed) {
  for (std::int64_t i = first_item(); i < count; i += item_stride()) write_real(data, i, type, random_normal(seed, i));
}

__global__ void churn_kernel(std::uint64_t* words, std::int64_t count, int rounds) {
  for (std::int64_t i = first_item(); i < count; i += item_stride()) words[i] = churned(i, rounds);
}

__global__ void digest_kernel(const std::uint64_t* words, std::int64_t count, ExponentField exponent, Tally* tally) {
  Counter hash = 0;
  Counter not_finite = 0;
  for (std::int64_t i = first_item(); i < count; i += item_stride()) {
    hash += hash_term(words[i], i);
    not_finite += exponent.count_not_finite(words[i]);
  }
  hash = warp_sum(hash);
  if (threadIdx.x % kWarp == 0) atomicAdd(&tally->bits, hash);
  if (not_finite > 0) atomicAdd(&tally->count, not_finite);
}

/// A warp for each column.
__global__ void product_error_kernel(Product product, DataType input, const void* c, DataType output, Tally* tally) {
  const std::int64_t n = product.n;
  for (std::int64_t column = first_item() / kWarp; column < n; column += item_stride() / kWarp) {
    const std::int64_t row = sampled_row(column, n);
    double sum = 0;
    for (std::int64_t k = threadIdx.x % kWarp; k < n; k += kWarp) {
      sum += read_real(product.a, row * n + k, input) * read_real(product.b, column * n + k, input);
    }
    sum = warp_sum(sum);
    if (threadIdx.x % kWarp != 0) continue;
    const double error = read_real(c, column * n + row, output) - sum;
    atomicAdd(&tally->error, error * error);
    atomicAdd(&tally->norm, sum * sum);
  }
}

__global__ void crash_kernel() { __trap(); }

class CudaHealthKernels final : public HealthKernels {
 public:
  explicit CudaHealthKernels(Stream& stream) : stream_(stream) {
    check(cudaMalloc(&tally_, sizeof(Tally)), "cudaMalloc");
  }
  ~CudaHealthKernels() override { cudaFree(tally_); }
  CudaHealthKernels(const CudaHealthKernels&) = delete;
  CudaHealthKernels& operator=(const CudaHealthKernels&) = delete;

  void write_pattern(Words words, const WordPattern& pattern) override {
    const std::int64_t pairs = std::ssize(words) / 2;
    launch(write_pattern_kernel, pairs, reinterpret_cast<ulonglong2*>(words.data()), pairs, pattern);
  }

  Mismatches compare_pattern(Words words, const WordPattern& pattern) override {
    const std::int64_t pairs = std::ssize(words) / 2;
    const Tally found =
        tally(compare_pattern_kernel, pairs, reinterpret_cast<ulonglong2*>(words.data()), pairs, pattern);
    if (found.count == 0) return {};
    return {static_cast<std::int64_t>(found.count), static_cast<std::int64_t>(~found.complement_of_first), found.bits};
  }

  void write_random(void* data, std::int64_t count, DataType type, std::uint64_t seed) override {
    launch(write_random_kernel, count, data, count, type, seed);
  }

  void churn(Words words, int rounds) override {
    launch(churn_kernel, std::ssize(words), words.data(), std::ssize(words), rounds);
  }

  Digest digest(Words words, DataType type) override {
    const Tally found = tally(digest_kernel, std::ssize(words), words.data(), std::ssize(words), ExponentField(type));
    return {found.bits, static_cast<std::int64_t>(found.count)};
  }

  std::function<void(void*)> plan(const Product& product) override { return plan_product(product, stream_); }

  [[nodiscard]] std::string library_version() const override { return product_library_version(); }

  double product_error(const Product& product, const void* c) override {
    const Tally found = tally(product_error_kernel, product.n * kWarp, product, input_type(product.arithmetic), c,
                              output_type(product.arithmetic));
    return std::sqrt(found.error / found.norm);
  }

  MemoryHandle share(void* allocation) override {
    cudaIpcMemHandle_t handle{};
    if (!is_possible(cudaIpcGetMemHandle(&handle, allocation))) return {};
    return std::bit_cast<MemoryHandle>(handle);
  }

  std::shared_ptr<void> reach(const MemoryHandle& handle) override {
    void* data = nullptr;
    const auto name = std::bit_cast<cudaIpcMemHandle_t>(handle);
    if (handle == MemoryHandle{} || !is_possible(cudaIpcOpenMemHandle(&data, name, cudaIpcMemLazyEnablePeerAccess))) {
      return {};
    }
    return {data, cudaIpcCloseMemHandle};
  }

  void crash() override { crash_kernel<<<1, 1, 0, native(stream_)>>>(); }

 private:
  /// Containers and GPUs without peer access refuse in many ways. A real fault of the device comes back at the wait.
  bool is_possible(cudaError_t status) {
    cudaGetLastError();
    stream_.synchronize();
    return status == cudaSuccess;
  }

  template <typename Kernel, typename... Arguments>
  void launch(Kernel kernel, std::int64_t items, Arguments... arguments) {
    kernel<<<blocks_for(items), kThreads, 0, native(stream_)>>>(arguments...);
    check_launch("a kernel of the health check");
  }

  template <typename Kernel, typename... Arguments>
  Tally tally(Kernel kernel, std::int64_t items, Arguments... arguments) {
    stream_.zero(tally_, sizeof(Tally));
    launch(kernel, items, arguments..., tally_);
    stream_.synchronize();  // The copy would block where the watchdog does not see it.
    Tally found{};
    stream_.copy(&found, tally_, sizeof(Tally));
    stream_.synchronize();
    return found;
  }

  Stream& stream_;
  Tally* tally_ = nullptr;
};

}  // namespace

std::unique_ptr<HealthKernels> make_health_kernels(Stream& stream) {
  return std::make_unique<CudaHealthKernels>(stream);
}

}  // namespace assay::kernels::cuda
