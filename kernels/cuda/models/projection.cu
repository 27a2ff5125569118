// The projections of a decoding step. Each fetches its first weights while the kernels before it still run, so the
// memory stays busy between them.
#include <bit>

#include "kernels/cuda/models/projection.cuh"
#include "kernels/math/models/codes.hpp"

namespace assay::kernels::models::on_gpu {
namespace {

/// The packs of one row that a thread has in flight.
constexpr int kAhead = 4;

constexpr int kProjectionWarps = 8;

template <typename T>
__device__ Pack weights_of(const Stored<T>& stored) {
  return unpack(stored);
}

__device__ Pack weights_of(const Codes& codes) { return from_e4m3(codes); }

/// A lane's part of two rows of weights, whose packs are Stored or Codes.
template <typename Packed>
struct WeightPacks {
  Packed first[kAhead];
  Packed second[kAhead];

  __device__ void fetch_from(const void* weight, std::int64_t first_row, std::int64_t second_row, int at, int end) {
#pragma unroll
    for (int j = 0; j < kAhead; ++j) {
      if (at + j * kWarp >= end) continue;
      first[j] = static_cast<const Packed*>(weight)[first_row + at + j * kWarp];
      second[j] = static_cast<const Packed*>(weight)[second_row + at + j * kWarp];
    }
  }
};

template <typename T, typename Packed, int kRows>
__device__ void accumulate(const Projection& op, const WeightPacks<Packed>& weights, int at, int end,
                           Sums (&sums)[kRows]) {
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    if (row >= op.rows) continue;
    Stored<T> in[kAhead];
    Stored<T> norm[kAhead];
#pragma unroll
    for (int j = 0; j < kAhead; ++j) {
      if (at + j * kWarp >= end) continue;
      in[j] = fetch<T>(op.in, row * (op.inputs / kPack) + at + j * kWarp);
      if (op.norm_weight != nullptr) norm[j] = fetch<T>(op.norm_weight, at + j * kWarp);
    }
#pragma unroll
    for (int j = 0; j < kAhead; ++j) {
      if (at + j * kWarp >= end) continue;
      Pack x = unpack(in[j]);
      if (op.norm_weight != nullptr) {
        const Pack factor = unpack(norm[j]);
        sums[row].squares += sum_of([&](int i) { return x[i] * x[i]; });
        x = pack_of([&](int i) { return x[i] * factor[i]; });
      }
      const Pack first = weights_of(weights.first[j]);
      const Pack second = weights_of(weights.second[j]);
      sums[row].first += sum_of([&](int i) { return x[i] * first[i]; });
      sums[row].second += sum_of([&](int i) { return x[i] * second[i]; });
    }
  }
}

/// `splits` warps share outputs p and p + outputs/2, which are a gate and its up where the projection is gated.
template <typename T, typename Packed, int kRows>
__global__ void __launch_bounds__(kProjectionWarps* kWarp) projection_kernel(const Projection op, const int splits) {
  let_next_kernel_start();
  const int warp = static_cast<int>(threadIdx.x / kWarp);
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int pairs = op.outputs / 2;
  const int pair = static_cast<int>(blockIdx.x * kProjectionWarps + warp) / splits;
  const int packs = op.inputs / kPack;
  const int slice = (packs + splits - 1) / splits;
  const int begin = warp % splits * slice;
  const int end = pair < pairs ? min(begin + slice, packs) : 0;
  const std::int64_t first_row = std::int64_t{pair} * packs;
  const std::int64_t second_row = std::int64_t{pair + pairs} * packs;
  const bool writes = pair < pairs && warp % splits == 0 && lane < op.rows;

  WeightPacks<Packed> weights;
  weights.fetch_from(op.weight, first_row, second_row, begin + lane, end);
  float first = writes && op.bias != nullptr ? get<T>(op.bias, pair) : 0;
  float second = writes && op.bias != nullptr ? get<T>(op.bias, pair + pairs) : 0;
  const float step = std::is_same_v<Packed, Codes> ? step_of(op.weight_coding) : 1;
  wait_for_earlier_kernels();

  const std::int64_t out = std::int64_t{lane} * op.outputs + pair;
  if (writes && op.residual != nullptr) {
    first += get<T>(op.residual, out);
    second += get<T>(op.residual, out + pairs);
  }
  Sums sums[kRows];
  for (int at = begin + lane; at < end; at += kAhead * kWarp) {
    accumulate<T>(op, weights, at, end, sums);
    weights.fetch_from(op.weight, first_row, second_row, at + kAhead * kWarp, end);
  }

  __shared__ float of_warps[kProjectionWarps][kRows][3];
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    const Sums total{sum_over_lanes(sums[row].first), sum_over_lanes(sums[row].second),
                     sum_over_lanes(sums[row].squares)};
    if (lane != row) continue;
    of_warps[warp][row][0] = total.first;
    of_warps[warp][row][1] = total.second;
    of_warps[warp][row][2] = total.squares;
  }
  if (splits > 1) __syncthreads();
  if (!writes) return;
  Sums total;
  for (int part = warp; part < warp + splits; ++part) {
    total.first += of_warps[part][lane][0];
    total.second += of_warps[part][lane][1];
    total.squares += of_warps[part][lane][2];
  }
  write_pair<T>(op, lane, pair, {first, second}, step, total);
}

template <typename T, typename Packed>
void launch_projection(const Projection& projection, Stream& stream) {
  const int splits =
      std::min<int>(kProjectionWarps, std::bit_ceil(blocks_for(projection.inputs / kPack, kAhead * kWarp)));
  const unsigned blocks = blocks_for(std::int64_t{projection.outputs} / 2 * splits, kProjectionWarps);
  if (projection.rows == 1) {
    launch<projection_kernel<T, Packed, 1>>({blocks, kProjectionWarps * kWarp}, stream, projection, splits);
  } else {
    launch<projection_kernel<T, Packed, kFewRows>>({blocks, kProjectionWarps * kWarp}, stream, projection, splits);
  }
}

}  // namespace

void project_few_rows(const Projection& projection, DataType type, Stream& stream) {
  if (try_project_staged(projection, type, stream)) return;
  with_type(type, [&](auto element) {
    using T = decltype(element);
    projection.weight_coding.scale == nullptr ? launch_projection<T, Stored<T>>(projection, stream)
                                              : launch_projection<T, Codes>(projection, stream);
  });
}

}  // namespace assay::kernels::models::on_gpu
