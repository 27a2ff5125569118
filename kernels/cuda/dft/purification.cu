// Purification of many matrices, one launch per step. A step leaves each tile's share of tr X and tr X^2, from which
// every block of the next step derives the same decision, so the host only asks now and then who has finished.
#include <cmath>

#include "kernels/cuda/dft/tile_product.cuh"

namespace assay::kernels::dft::on_cuda {
namespace {

struct Job {
  Purification task;
  PurificationLog* log;  ///< In pinned host memory.
};

/// A task's progress array: the map, and then the state and the tiles' traces, once for even steps and once for odd
/// ones.
struct Progress {
  double* values;
  int tiles;

  __device__ explicit Progress(const Purification& task) : values(task.progress), tiles(lower_tiles(task.matrix)) {}
  [[nodiscard]] __device__ PurificationState& state(int step) const {
    return reinterpret_cast<PurificationState*>(values + 2)[step % 2];
  }
  [[nodiscard]] __device__ double2& traces(int step, int tile) const {
    return pair_at(values + 8 + 2 * (step % 2 * tiles + tile));
  }
  [[nodiscard]] __device__ SpectrumMap& map() const { return *reinterpret_cast<SpectrumMap*>(values); }
};

constexpr int kBoundsThreads = 1024;

/// Gershgorin's discs, a warp to a row.
__global__ void __launch_bounds__(kBoundsThreads) bound_spectrum(const Job* jobs) {
  const Purification task = jobs[blockIdx.y].task;
  const bool mapped = task.goal == Purification::Goal::kLowestEigenvectors;
  double lowest = INFINITY;
  double highest = -INFINITY;
  for (int row = warp_index(); mapped && row < task.rank; row += kBoundsThreads / kWarp) {
    double sum = 0;
#pragma unroll 4
    for (int column = lane_index(); column < task.rank; column += kWarp) sum += fabs(task.matrix(row, column));
    const double diagonal = task.matrix(row, row);
    const double radius = warp_sum(sum) - fabs(diagonal);
    lowest = fmin(lowest, diagonal - radius);
    highest = fmax(highest, diagonal + radius);
  }
  __shared__ double2 bounds[kBoundsThreads / kWarp];
  if (lane_index() == 0) bounds[threadIdx.x / kWarp] = {lowest, highest};
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (const double2 bound : bounds) {
    lowest = fmin(lowest, bound.x);
    highest = fmax(highest, bound.y);
  }
  const Progress progress(task);
  progress.map() = mapped ? SpectrumMap(lowest, highest) : SpectrumMap();
  jobs[blockIdx.y].log->map = progress.map();
  progress.state(0) = progress.map().start(task);
}

/// Sums the elements of the lower triangle that a block writes into tr X and tr X^2.
class TileTraces {
 public:
  __device__ __forceinline__ void add(int row, int column, double2 value) {
    if (column + 1 < row) {
      square_ += 2 * (value.x * value.x + value.y * value.y);
    } else if (column + 1 == row) {
      square_ += 2 * value.x * value.x + value.y * value.y;
      trace_ += value.y;
    } else if (column == row) {
      square_ += value.x * value.x;
      trace_ += value.x;
    }
  }

  /// `slot` orders the warps' shares; it must follow the part of the tile that a warp holds, not the warp's number.
  __device__ __forceinline__ void store(int slot, double2& out) const {
    __shared__ double2 shares[kTileThreads / kWarp];
    const double2 share = {warp_sum(trace_), warp_sum(square_)};
    if (lane_index() == 0) shares[slot] = share;
    __syncthreads();
    if (threadIdx.x != 0) return;
    out = {shares[0].x + shares[1].x + shares[2].x + shares[3].x,
           shares[0].y + shares[1].y + shares[2].y + shares[3].y};
  }

 private:
  double trace_ = 0;
  double square_ = 0;
};

__global__ void __launch_bounds__(kTileThreads) map_spectrum(const Job* jobs) {
  const Purification task = jobs[blockIdx.y].task;
  const Matrix x = task.matrix;
  const Progress progress(task);
  const auto tile = static_cast<int>(blockIdx.x);
  if (tile >= progress.tiles) return;
  const TileCorner corner = lower_tile(tile);
  const auto [scale, shift] = progress.map();
  TileTraces traces;
  const int column = corner.column + 2 * lane_index();
  for (int row = corner.row + warp_index(); row < min(corner.row + kTile, task.rank); row += kTileThreads / kWarp) {
    if (column > row) continue;
    const double2 before = column < row ? pair_at(&x(row, column)) : double2{x(row, row), 0};
    const double2 value = {scale * before.x + (column == row ? shift : 0),
                           scale * before.y + (column + 1 == row ? shift : 0)};
    store_mirrored(x, row, column, value);
    traces.add(row, column, value);
  }
  traces.store(warp_index(), progress.traces(0, tile));
}

__global__ void __launch_bounds__(kTileThreads, 4) purification_step(const Job* jobs, int step) {
  const Purification task = jobs[blockIdx.y].task;
  const Progress progress(task);
  const auto tile = static_cast<int>(blockIdx.x);
  if (tile >= progress.tiles) return;
  double2 sum = {0, 0};
  for (int n = lane_index(); n < progress.tiles; n += kWarp) {
    sum = {sum.x + progress.traces(step, n).x, sum.y + progress.traces(step, n).y};
  }
  const PurificationState state = progress.state(step);
  sum = {warp_sum(sum.x), warp_sum(sum.y)};
  const PurificationStep next = next_step(task, state, step, sum.x, sum.y);
  if (tile == 0 && threadIdx.x == 0) {
    progress.state(step + 1) = next.next;
    if (next.next.phase != state.phase) jobs[blockIdx.y].log->phase = next.next.phase;
    if (task.found_gap != nullptr) jobs[blockIdx.y].log->record(step, sum.x, sum.y);
  }
  if (!next.needed()) return;

  const Matrix in = {step % 2 == 0 ? task.matrix.data : task.scratch, task.matrix.size};
  const Matrix out = {step % 2 == 0 ? task.scratch : task.matrix.data, task.matrix.size};
  const TileCorner corner = lower_tile(tile);
  const TileProduct product(rows_from(in.data, in.stride(), corner.row), rows_from(in.data, in.stride(), corner.column),
                            0, product_depth(in), corner.row == corner.column);
  TileTraces traces;
  product.for_each([&](int row, int column, double2 square) {
    row += corner.row;
    column += corner.column;
    const double2 before = __ldg(&pair_at(&in(row, column)));
    const auto constant_at = [&](int other) { return row == other && row < task.rank ? next.constant : 0; };
    const double2 value = {next.square * square.x + next.linear * before.x + constant_at(column),
                           next.square * square.y + next.linear * before.y + constant_at(column + 1)};
    store_mirrored(out, row, column, value);
    traces.add(row, column, value);
  });
  traces.store(product.quarter(), progress.traces(step + 1, tile));
}

}  // namespace

std::vector<bool> purify_on(Launcher& launcher, std::span<const Purification> tasks, PurificationLog* logs) {
  constexpr int kFirstRound = 32;  // Enough for most molecules of light atoms.
  constexpr int kLaterRounds = 10;
  std::vector<Job> jobs;
  for (const Purification& task : tasks) {
    jobs.push_back({task, logs + jobs.size()});
    jobs.back().log->phase = PurificationPhase::kRunning;
  }
  const auto tiles = [](const Job& job) { return lower_tiles(job.task.matrix); };
  for (int first = 0, last = kFirstRound; !jobs.empty(); first = last, last += kLaterRounds) {
    launcher.in_batches(std::span<const Job>(jobs), tiles, [&](const Batch<Job>& batch) {
      const dim3 grid = batch.grid(batch.largest(tiles));
      if (first == 0) {
        bound_spectrum<<<batch.grid(1), kBoundsThreads, 0, launcher.stream()>>>(batch.on_device);
        map_spectrum<<<grid, kTileThreads, 0, launcher.stream()>>>(batch.on_device);
      }
      for (int step = first; step < last; ++step) {
        purification_step<<<grid, kTileThreads, 0, launcher.stream()>>>(batch.on_device, step);
      }
      check_launch("purification");
    });
    launcher.synchronize();
    std::erase_if(jobs, [](const Job& job) { return job.log->phase >= PurificationPhase::kDone; });
  }
  std::vector<bool> succeeded(tasks.size());
  for (std::size_t n = 0; n < tasks.size(); ++n) succeeded[n] = logs[n].conclude(tasks[n]);
  return succeeded;
}

}  // namespace assay::kernels::dft::on_cuda
