// The projection of one row in BF16, for a matrix that the multiprocessors' shared memory holds whole. The matrix
// arrives there while the kernels before still run, and the tensor cores leave little to do after them. It needs
// Hopper.
#include <algorithm>
#include <bit>

#include "kernels/cuda/models/projection.cuh"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#define ASSAY_HOPPER(...) __VA_ARGS__
#else
#define ASSAY_HOPPER(...)
#endif

namespace assay::kernels::models::on_gpu {
namespace {

using Values = Stored<BrainFloat>;

constexpr int kWarps = 4;
constexpr int kMostSums = 24;

/// Brings two runs of `bytes` to shared memory with the copy engine, and waits for them. Unless they are `needed`
/// sooner, it spreads them over `cycles`, because the running kernel's loads would queue behind all that is on its way.
__device__ void fetch_steadily(const std::byte* first, std::int64_t to_second, int bytes, int cycles,
                               const volatile bool& needed) {
  const int pieces = cycles == 0 ? 1 : 12;
  __shared__ std::uint64_t arrivals;
  const unsigned barrier = shared_address(&arrivals);
  ASSAY_HOPPER(
      asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async.shared::cta;" ::"r"(barrier) : "memory"));
  ASSAY_HOPPER(
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(2 * bytes) : "memory"));
  // Weights are read once, and must not drive the keys, the values and the small vectors out of L2.
  [[maybe_unused]] std::uint64_t policy = 0;
  ASSAY_HOPPER(asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy)));
  std::int64_t due = clock64();
  for (int done = 0, size = 0; done < bytes; done += size, due += cycles / pieces) {
    while (clock64() < due && !needed) __nanosleep(32);
    size = needed ? bytes - done : min((bytes / pieces / 512 + 1) * 512, bytes - done);
    for (int run = 0; run < 2; ++run) {
      ASSAY_HOPPER(
          asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
                       "[%0], [%1], %2, [%3], %4;" ::"r"(shared_address(shared_bytes<128>() + run * bytes + done)),
                       "l"(first + run * to_second + done), "r"(size), "r"(barrier), "l"(policy) : "memory"));
    }
  }
  for (unsigned waits = 1; waits != 0;) {
    waits = 0;
    ASSAY_HOPPER(
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 0, 1, p;}" : "=r"(
            waits) : "r"(barrier) : "memory"));
  }
}

/// A sum of products of packs. Four lanes make a row of the left factor and the same column of the right one, so their
/// sum is on the diagonal of the result. The first half of a pack goes to the upper rows, and the second to the lower.
class Dot {
 public:
  __device__ void add(const Values& a, const Values& b) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float (&sums)[4] = sums_[half];
      ASSAY_HOPPER(asm(
          "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, "
          "%2, %3};" : "+f"(sums[0]),
          "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) : "r"(a.words[0]), "r"(a.words[2]), "r"(a.words[1]),
          "r"(a.words[3]), "r"(b.words[2 * half]), "r"(b.words[2 * half + 1])));
    }
  }

  /// The pack's elements add up to the sum over the warp.
  __device__ void write(Stored<float>& diagonal) const {
    const unsigned row = threadIdx.x % kWarp / 4;
    if (threadIdx.x % 4 == row / 2)
      diagonal.words[row] = __float_as_uint(row % 2 == 0 ? sums_[0][0] + sums_[1][2] : sums_[0][1] + sums_[1][3]);
  }

 private:
  float sums_[2][4] = {};
};

/// A block has `count` pairs of outputs, p and p + outputs/2. 2^split_bits warps share a pair, and each lane keeps its
/// packs of the input in registers.
struct Division {
  int count;
  int split_bits;
  int cycles;
};

template <int kSteps>
__global__ void __launch_bounds__(kWarps* kWarp, 6)
    staged_projection_kernel(const Projection op, const Division division) {
  let_next_kernel_start();
  const int pairs = op.outputs / 2;
  const int packs = op.inputs / kPack;
  const int first_pair = static_cast<int>(blockIdx.x) * division.count;
  const int count = min(division.count, pairs - first_pair);
  const int splits = 1 << division.split_bits;
  const int warp = __shfl_sync(kAllLanes, static_cast<int>(threadIdx.x / kWarp), 0);
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int pair = first_pair + static_cast<int>(threadIdx.x);
  const bool writes = static_cast<int>(threadIdx.x) < count;
  const auto place = [&](int step) { return (step * splits + (warp & (splits - 1))) * kWarp + lane; };
  const auto pair_in = [&](const void* data) {
    return writes && data != nullptr ? float2{get<BrainFloat>(data, pair), get<BrainFloat>(data, pair + pairs)}
                                     : float2{};
  };
  const auto packs_of = [&](const void* data, Values(&own)[kSteps]) {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      if (data != nullptr && place(step) < packs) own[step] = fetch<BrainFloat>(data, place(step));
    }
  };

  Values norm[kSteps] = {};
  packs_of(op.norm_weight, norm);
  const float2 biases = pair_in(op.bias);
  __shared__ bool needed;
  if (threadIdx.x == 0) needed = false;
  __syncthreads();
  if (threadIdx.x == (kWarps - 1) * kWarp) {
    const std::int64_t row_bytes = packs * sizeof(Values);
    fetch_steadily(static_cast<const std::byte*>(op.weight) + first_pair * row_bytes, pairs * row_bytes,
                   static_cast<int>(count * row_bytes), division.cycles, needed);
  }
  __syncwarp();
  wait_for_earlier_kernels();
  if (threadIdx.x == 0) static_cast<volatile bool&>(needed) = true;

  Values x[kSteps] = {};
  packs_of(op.in, x);
  const float2 residuals = pair_in(op.residual);
  __shared__ Stored<float> squares[kWarps];
  if (op.norm_weight != nullptr) {
    Dot own;
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      own.add(x[step], x[step]);
#pragma unroll
      for (int word = 0; word < 4; ++word)
        ASSAY_HOPPER(asm("mul.rn.bf16x2 %0, %0, %1;" : "+r"(x[step].words[word]) : "r"(norm[step].words[word])));
    }
    own.write(squares[warp]);
  }

  __syncthreads();
  __shared__ Stored<float> sums[kMostSums][2];
#pragma unroll 1
  for (int item = warp; item < count * splits; item += kWarps) {
    const Values* row = reinterpret_cast<const Values*>(shared_bytes<128>()) + (item >> division.split_bits) * packs;
    Dot dots[2];
#pragma unroll
    for (int n = 0; n < 2 * kSteps; ++n)
      dots[n % 2].add(x[n / 2], Values(row[n % 2 * count * packs + min(place(n / 2), packs - 1)]));
    dots[0].write(sums[item][0]);
    dots[1].write(sums[item][1]);
  }
  __syncthreads();
  if (!writes) return;
  const auto sum = [](const Stored<float> parts) { return sum_of([pack = unpack(parts)](int i) { return pack[i]; }); };
  Sums total;
#pragma unroll
  for (int part = 0; part < kWarps; ++part) {
    if (part >= splits) continue;
    total.first += sum(sums[threadIdx.x * splits + part][0]);
    total.second += sum(sums[threadIdx.x * splits + part][1]);
    total.squares += op.norm_weight == nullptr ? 0 : sum(squares[part]);
  }
  write_pair<BrainFloat>(op, 0, pair, {biases.x + residuals.x, biases.y + residuals.y}, 1, total);
}

template <int kSteps>
bool try_with_steps(const Projection& op, int split_bits, Stream& stream) {
  constexpr auto kKernel = staged_projection_kernel<kSteps>;
  constexpr int kMostBlockBytes = 80 << 10;
  if (compiled_architecture<kKernel>() < 90) return false;
  static const cudaError_t kAllowed =
      cudaFuncSetAttribute(kKernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kMostBlockBytes);
  cuda::check(kAllowed, "giving a model's kernel its shared memory");
  const int multiprocessors = cuda::device_attribute(cudaDevAttrMultiProcessorCount);
  const int pair_bytes = 2 * op.inputs * static_cast<int>(sizeof(BrainFloat));
  const unsigned share = blocks_for(op.outputs / 2, multiprocessors);
  // A matrix too large to wait, such as the output layer, streams through smaller blocks.
  const bool waits = std::int64_t{share} * pair_bytes <= 2 * kMostBlockBytes;
  const int most = std::min((waits ? kMostBlockBytes : kMostBlockBytes / 2) / pair_bytes, kMostSums >> split_bits);
  const auto count = static_cast<int>(blocks_for(op.outputs / 2, multiprocessors * blocks_for(share, most)));
  // The gate and up make the largest matrix of a layer, and have the time of the attention to arrive in.
  constexpr int kCyclesOfAttention = 16000;
  const int cycles = waits && op.gated != nullptr ? kCyclesOfAttention : 0;
  launch_beside_others<kKernel>({blocks_for(op.outputs / 2, count), kWarps * kWarp, count * pair_bytes}, stream, op,
                                Division{count, split_bits, cycles});
  return true;
}

}  // namespace

bool try_project_staged(const Projection& projection, DataType type, Stream& stream) {
  constexpr int kMostSteps = 5;
  // A wider model has layers that do not fit, and would lose time at each change between the two kernels.
  constexpr int kWidestModel = 1280;
  const int hidden = projection.norm_weight != nullptr ? projection.inputs : projection.outputs;
  const int packs = projection.inputs / kPack;
  const unsigned splits = std::bit_ceil(blocks_for(packs, kMostSteps * kWarp));
  const bool in_bf16 = type == DataType::kBfloat16 && projection.weight_coding.scale == nullptr;
  if (!in_bf16 || projection.rows > 1 || hidden > kWidestModel || splits > kWarps) return false;
  const int bits = std::countr_zero(splits);
  return blocks_for(packs, static_cast<int>(splits) * kWarp) < kMostSteps
             ? try_with_steps<kMostSteps - 1>(projection, bits, stream)
             : try_with_steps<kMostSteps>(projection, bits, stream);
}

}  // namespace assay::kernels::models::on_gpu
