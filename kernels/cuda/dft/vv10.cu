// VV10's pair sums in single precision. A warp keeps one tile of points in registers, and the points after it pass
// through its lanes 32 at a time, taking their own sums along. Each pair thus serves both its points.
#include "kernels/cuda/dft/primitives.cuh"
#include "kernels/cuda/dft/vv10.hpp"
#include "kernels/math/functionals/vv10.hpp"

namespace assay::kernels::dft::on_cuda {
namespace {

using vv10::kTilePoints;
using Source = vv10::Source<float>;
using Sums = vv10::Sums<float>;

constexpr int kLanePoints = kTilePoints / kWarp;

/// The tiles that one warp's own tile meets.
constexpr int kRunTiles = 4;

__device__ __forceinline__ Source load_source(const vv10::Source<double>& source, const Point& origin) {
  const Point r = difference(source.position, origin);
  return {{static_cast<float>(r[0]), static_cast<float>(r[1]), static_cast<float>(r[2])},
          static_cast<float>(source.charge),
          static_cast<float>(source.omega),
          static_cast<float>(source.kappa)};
}

__device__ __forceinline__ void add_sum(std::int64_t& sum, double term) {
  const std::int64_t units = __double2ll_rn(term * (1 / vv10::kSumUnit));
  asm volatile("red.global.add.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(&sum)), "l"(units));
}

/// 32 passing points. Each stands twice, so that a lane reads all in turn from its own onwards.
struct Visitors {
  std::array<float4, 2 * kWarp> charges;
  std::array<float2, 2 * kWarp> responses;

  __device__ __forceinline__ void put(const Source& source) {
    const int lane = lane_index();
    __syncwarp();
    charges[lane] = charges[lane + kWarp] = {source.position[0], source.position[1], source.position[2], source.charge};
    responses[lane] = responses[lane + kWarp] = {source.omega, source.kappa};
    __syncwarp();
  }

  [[nodiscard]] __device__ __forceinline__ Source at(int index) const {
    const float4 first = charges[index];
    const float2 second = responses[index];
    return {{first.x, first.y, first.z}, first.w, second.x, second.y};
  }
};

/// Returns the sums of the visitor that this lane put.
template <typename Terms>
__device__ __forceinline__ Sums meet(const Visitors& visitors, const std::array<Source, kLanePoints>& own,
                                     std::array<Sums, kLanePoints>& own_sums) {
  const int lane = lane_index();
  Sums carried = {};
#pragma unroll 2
  for (int step = 0; step < kWarp; ++step) {
    const Source visitor = visitors.at(lane + step);
    Sums passing = {-0.0F, carried[1], carried[2]};  // The first sum makes the energy: its small terms meet first.
#pragma unroll
    for (int n = 0; n < kLanePoints; ++n) Terms::add(own[n], visitor, own_sums[n], passing);
    passing[0] += carried[0];
#pragma unroll
    for (int k = 0; k < 3; ++k) carried[k] = __shfl_sync(~0U, passing[k], (lane + 1) % kWarp);
  }
  return carried;
}

template <typename Terms>
constexpr bool is_wanted(const Vv10Pass& task) {
  return Terms::kFirstSum == vv10::PotentialTerms::kFirstSum || task.gradient != nullptr;
}

/// blockIdx.x is the warp's own tile, and blockIdx.z the run of tiles from there on.
template <typename Terms>
__global__ void __launch_bounds__(kWarp, 16) pair_kernel(const Vv10Pass* __restrict__ tasks) {
  __shared__ Visitors visitors;
  const Vv10Pass& task = tasks[blockIdx.y];
  const int first_own = static_cast<int>(blockIdx.x) * kTilePoints;
  const int begin = first_own + static_cast<int>(blockIdx.z) * kRunTiles * kTilePoints;
  const int end = min(begin + kRunTiles * kTilePoints, vv10::tile_count(task) * kTilePoints);
  if (begin >= end || !is_wanted<Terms>(task)) return;

  const vv10::Workspace space(task);
  const Point origin = space.sources()[first_own].position;
  std::array<Source, kLanePoints> own;
  std::array<Sums, kLanePoints> own_sums = {};
  std::array<double, kLanePoints> first_sums = {};
#pragma unroll
  for (int n = 0; n < kLanePoints; ++n)
    own[n] = load_source(space.sources()[first_own + n * kWarp + lane_index()], origin);

  for (int first = begin; first < end; first += kWarp) {
    const int place = first + lane_index();
    visitors.put(load_source(space.sources()[place], origin));
    const Sums sums = meet<Terms>(visitors, own, own_sums);
    if (first >= first_own + kTilePoints) {  // Within its own tile, a warp meets each pair twice.
#pragma unroll
      for (int k = 0; k < 3; ++k) add_sum(space.sums(Terms::kFirstSum + k)[place], sums[k]);
    }
#pragma unroll
    for (int n = 0; n < kLanePoints; ++n) {
      first_sums[n] += own_sums[n][0];
      own_sums[n][0] = 0;
    }
  }
#pragma unroll
  for (int n = 0; n < kLanePoints; ++n) {
    const int place = first_own + n * kWarp + lane_index();
#pragma unroll
    for (int k = 0; k < 3; ++k)
      add_sum(space.sums(Terms::kFirstSum + k)[place], k == 0 ? first_sums[n] : own_sums[n][k]);
  }
}

template <typename Terms>
void sum_pairs(Launcher& launcher, const Batch<Vv10Pass>& batch) {
  const unsigned tiles = blocks_for(batch.tasks.front().grid.point_count(), kTilePoints);
  dim3 grid = batch.grid(tiles);
  grid.z = blocks_for(tiles, kRunTiles);
  pair_kernel<Terms><<<grid, kWarp, 0, launcher.stream()>>>(batch.on_device);
  check_launch("the VV10 pair kernel");
}

struct CountBlocks {
  static constexpr int count(const Vv10Pass& task) { return task.grid.block_count; }
  __device__ void operator()(const Vv10Pass& task, std::int64_t block) const { vv10::count_block(task, block); }
};

struct FindBlockStarts {
  static constexpr int count(const Vv10Pass& task) { return task.grid.block_count + 1; }
  __device__ void operator()(const Vv10Pass& task, std::int64_t block) const { vv10::find_block_start(task, block); }
};

struct PackPoints {
  Vv10Parameters parameters;

  static constexpr std::int64_t count(const Vv10Pass& task) { return vv10::Workspace(task).capacity; }
  __device__ void operator()(const Vv10Pass& task, std::int64_t index) const {
    vv10::pack_point<float>(parameters, task, index);
  }
};

struct AddMotion {
  static constexpr int count(const Vv10Pass& task) { return task.gradient == nullptr ? 0 : task.grid.block_count; }
  __device__ void operator()(const Vv10Pass& task, std::int64_t block) const { vv10::add_motion(task, block); }
};

struct FinishPoints {
  Vv10Parameters parameters;

  static constexpr std::int64_t count(const Vv10Pass& task) { return task.grid.point_count(); }
  __device__ void operator()(const Vv10Pass& task, std::int64_t index) const {
    vv10::finish_point(parameters, task, index);
  }
};

}  // namespace

void evaluate_vv10_on(Launcher& launcher, const Vv10Parameters& parameters, std::span<const Vv10Pass> tasks) {
  const auto blocks = [](const Vv10Pass& task) { return task.keeps_sums ? 0 : task.grid.block_count; };
  launcher.in_batches(tasks, blocks, [&](const Batch<Vv10Pass>& batch) {
    for_each_item(launcher, batch, CountBlocks{});
    for_each_item(launcher, batch, FindBlockStarts{});
    for_each_item(launcher, batch, PackPoints{parameters});
    sum_pairs<vv10::PotentialTerms>(launcher, batch);
    if (batch.largest(AddMotion::count) > 0) {
      sum_pairs<vv10::MotionTerms>(launcher, batch);
      for_each_item(launcher, batch, AddMotion{});
    }
  });
  for_each_item(launcher, tasks, FinishPoints{parameters});
}

}  // namespace assay::kernels::dft::on_cuda
