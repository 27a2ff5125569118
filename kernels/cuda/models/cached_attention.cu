// The attention of a decoding step. It fetches the cache while the kernels before it still run.
#include <bit>

#include "kernels/cuda/models/launch.cuh"
#include "kernels/cuda/models/own_kernels.hpp"
#include "kernels/math/models/cells.hpp"

namespace assay::kernels::models::on_gpu {
namespace {

/// The cache entries that a thread has in flight.
constexpr int kAhead = 4;

/// A softmax-weighted sum of values that grows with the entries, relative to the largest score so far.
template <typename T>
struct RunningAttention {
  float largest = -1e30F;
  float weight = 0;
  Pack sum{};

  /// A score of minus infinity adds nothing.
  __device__ void add(const float (&scores)[kAhead], const Stored<T> (&values)[kAhead]) {
    float now = largest;
#pragma unroll
    for (const float score : scores) now = fmaxf(now, score);
    rebase(now);
#pragma unroll
    for (int j = 0; j < kAhead; ++j) {
      const float share = exponential(scores[j] - now);
      const Pack value = unpack(values[j]);
      weight += share;
      sum = pack_of([&](int i) { return sum[i] + value[i] * share; });
    }
  }

  __device__ void rebase(float new_largest) {
    const float factor = exponential(largest - new_largest);
    largest = new_largest;
    weight *= factor;
    sum = pack_of([&](int i) { return sum[i] * factor; });
  }

  /// Over the groups of `lanes` threads in a warp.
  __device__ void merge(int lanes) {
    rebase(max_over_lanes(largest));
    for (int step = lanes; step < kWarp; step *= 2) {
      weight += __shfl_xor_sync(kAllLanes, weight, step);
      sum = pack_of([&](int i) { return sum[i] + __shfl_xor_sync(kAllLanes, sum[i], step); });
    }
  }
};

/// A block for each query. A group of `lanes` threads, one for each pack of a head, strides over the cache entries.
template <typename T, int kThreads>
__global__ void __launch_bounds__(kThreads) attention_kernel(const CachedAttention op, const int lanes) {
  let_next_kernel_start();
  const Heads heads = op.heads;
  const int sequence = static_cast<int>(blockIdx.x) / heads.queries;
  const int head = static_cast<int>(blockIdx.x) % heads.queries;
  const int sharing = heads.queries / heads.keys;
  const int packs = heads.size / kPack;
  const int group = static_cast<int>(threadIdx.x) / lanes;
  const int groups = kThreads / lanes;
  const bool idle = static_cast<int>(threadIdx.x) % lanes >= packs;
  const int pack = idle ? 0 : static_cast<int>(threadIdx.x) % lanes;
  const int position = op.positions[sequence];
  const std::int64_t cached = cache_entry(op.cache, heads, sequence, head / sharing, 0) + pack;

  Stored<T> keys[kAhead] = {};
  Stored<T> values[kAhead] = {};
  const auto fetch_entries = [&](int first) {
#pragma unroll
    for (int j = 0; j < kAhead; ++j) {
      const int entry = first + j * groups + group;
      if (entry >= position) continue;
      keys[j] = fetch<T>(op.cache.keys, cached + entry * packs);
      values[j] = fetch<T>(op.cache.values, cached + entry * packs);
    }
  };
  fetch_entries(0);
  wait_for_earlier_kernels();

  const std::int64_t row = std::int64_t{sequence} * (heads.width() / kPack);
  const std::int64_t own_key = row + (heads.queries + head / sharing) * packs;
  const Pack query = rotated<T>(op.qkv, row + head * packs, pack, heads.size, op.angles, position);
  const float scale = idle ? 0 : rsqrtf(static_cast<float>(heads.size));
  const auto part_of_score = [&](const Pack& key) { return scale * sum_of([&](int i) { return query[i] * key[i]; }); };

  // The last warp has the fewest entries, and takes the new token.
  RunningAttention<T> running;
  if (threadIdx.x >= kThreads - kWarp) {
    const Pack new_key = rotated<T>(op.qkv, own_key, pack, heads.size, op.angles, position);
    const Pack new_value = load<T>(op.qkv, own_key + heads.keys * packs + pack);
    const float score = sum_over_lanes(part_of_score(new_key), 1, lanes);
    if (group == groups - 1) running = {score, 1, new_value};
    if (group == groups - 1 && !idle && head % sharing == 0) {
      store<T>(op.cache.keys, cached + position * packs, new_key);
      store<T>(op.cache.values, cached + position * packs, new_value);
    }
  }
  for (int first = 0; first < position; first += kAhead * groups) {
    float scores[kAhead];
#pragma unroll
    for (int j = 0; j < kAhead; ++j)
      scores[j] = first + j * groups + group < position ? part_of_score(unpack(keys[j])) : -INFINITY;
    for (int step = 1; step < lanes; step *= 2) {
#pragma unroll
      for (float& score : scores) score += __shfl_xor_sync(kAllLanes, score, step);
    }
    running.add(scores, values);
    fetch_entries(first + kAhead * groups);
  }
  running.merge(lanes);

  constexpr int kWarps = kThreads / kWarp;
  auto* sums = reinterpret_cast<float*>(shared_bytes());  // [warp][element]
  __shared__ float2 largest_and_weight[kWarps];
  const unsigned warp = threadIdx.x / kWarp;
  if (threadIdx.x % kWarp == 0) largest_and_weight[warp] = {running.largest, running.weight};
  if (static_cast<int>(threadIdx.x % kWarp) < packs) store<float>(sums, warp * packs + pack, running.sum);
  __syncthreads();
  for (int element = static_cast<int>(threadIdx.x); element < heads.size; element += kThreads) {
    float largest = running.largest;
#pragma unroll
    for (const float2& of_warp : largest_and_weight) largest = fmaxf(largest, of_warp.x);
    float total = 0;
    float weight = 0;
#pragma unroll
    for (int other = 0; other < kWarps; ++other) {
      const float factor = exponential(largest_and_weight[other].x - largest);
      total += factor * sums[other * heads.size + element];
      weight += factor * largest_and_weight[other].y;
    }
    put<T>(op.out, std::int64_t{blockIdx.x} * heads.size + element, total / weight);
  }
}

template <typename T, int kThreads>
void launch_attention(const CachedAttention& attention, Stream& stream) {
  const auto lanes = static_cast<int>(std::bit_ceil<unsigned>(attention.heads.size / kPack));
  const Blocks blocks{static_cast<unsigned>(attention.sequences * attention.heads.queries), kThreads,
                      kThreads / kWarp * attention.heads.size * int{sizeof(float)}};
  launch_beside_others<attention_kernel<T, kThreads>>(blocks, stream, attention, lanes);
}

}  // namespace

void attend_cached(const CachedAttention& attention, DataType type, Stream& stream) {
  with_type(type, [&](auto element) {
    using T = decltype(element);
    // Few queries leave multiprocessors idle, and finish soonest with many threads each.
    if (attention.sequences * attention.heads.queries <= 128) return launch_attention<T, 512>(attention, stream);
    launch_attention<T, 64>(attention, stream);
  });
}

}  // namespace assay::kernels::models::on_gpu
