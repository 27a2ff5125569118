// The two grid passes that begin with D times orbital values: the density, and the gradient of the energy.
#include "kernels/cuda/dft/chunk.cuh"

namespace assay::kernels::dft::on_cuda {
namespace {

constexpr int kThreads = DensityProduct::kWarps * kWarp;
constexpr int kStride = DensityProduct::kStride;
constexpr int kHalves = kBlockPoints / DensityProduct::kColumns;

/// A thread block takes 64 points. A warp evaluates every fourth shell at 32 of them.
__global__ void __launch_bounds__(kThreads, 2) density_kernel(const GridPass* __restrict__ tasks) {
  constexpr int kShellGroups = kThreads / DensityProduct::kColumns;
  const GridPass& task = tasks[blockIdx.y];
  const auto index = static_cast<int>(blockIdx.x / kHalves);
  if (index >= task.grid.block_count) return;
  auto& storage = dynamic_shared<DensityStorage>();
  const GridBlock block = task.grid.blocks[index];
  const Chunk* chunks = task.grid.chunks_of(index);
  const int chunk_count = chunks->chunk_count;
  prefetch_later_block(task.grid, index, nullptr);
  const int group = warp_index() / 2;
  const auto column = static_cast<int>(threadIdx.x % DensityProduct::kColumns);
  const int point = static_cast<int>(blockIdx.x % kHalves) * DensityProduct::kColumns + column;
  const Point offset = point_offset(block, point);

  __shared__ double sums[4][kThreads];
  for (auto& component : sums) component[threadIdx.x] = 0;
  for (int own = 0; own < chunk_count; ++own) {
    multiply_chunk(task, block, chunks, chunk_count, own, false, storage, [&](const StagedChunk& chunk) {
      chunk.for_each_shell(group, kShellGroups, offset,
                           [&](auto l, const StagedShell& shell, int, const Point& r, const Radial& radial) {
                             store_values<decltype(l)::kMost>(r, radial, &storage.table[shell.row][column], kStride);
                           });
    });
    Field sum = {};
    storage.rows.for_each_shell(
        group, kShellGroups, offset, [&](auto l, const StagedShell& shell, int, const Point& r, const Radial& radial) {
          add_contracted<decltype(l)::kMost>(r, radial, &storage.table[shell.row][column], kStride, sum);
        });
    sums[0][threadIdx.x] += sum.scalar;
    for (int axis = 0; axis < 3; ++axis) sums[1 + axis][threadIdx.x] += 2 * sum.vector[axis];
  }
  __syncthreads();
  const double* shares = &sums[threadIdx.x % 4][threadIdx.x / 4];
  double total = 0;
  for (int n = 0; n < kShellGroups; ++n) total += shares[n * DensityProduct::kColumns];
  Field& field = task.fields[std::int64_t{blockIdx.x} * DensityProduct::kColumns + threadIdx.x / 4];
  *(threadIdx.x % 4 == 0 ? &field.scalar : &field.vector[threadIdx.x % 4 - 1]) = total;
}

/// A thread block takes a block's points 32 at a time: the table holds their values beside their weighted values.
__global__ void __launch_bounds__(kThreads, 2) gradient_kernel(const GridGradient* __restrict__ tasks) {
  constexpr int kWarps = DensityProduct::kWarps;
  const GridGradient& task = tasks[blockIdx.y];
  const GridPass& pass = task.pass;
  const auto index = static_cast<int>(blockIdx.x);
  if (index >= pass.grid.block_count) return;
  auto& storage = dynamic_shared<DensityStorage>();
  const GridBlock block = pass.grid.blocks[index];
  const Chunk* chunks = pass.grid.chunks_of(index);
  const int chunk_count = chunks->chunk_count;
  prefetch_later_block(pass.grid, index, pass.fields);
  const int warp = warp_index();

  __shared__ double sums[kChunkFunctions][3];  // By shell; each belongs to one lane.
  for (int own = 0; own < chunk_count; ++own) {
    for (int first = 0; first < kBlockPoints; first += kWarp) {
      const Point offset = point_offset(block, first + lane_index());
      const Field field = read_field(pass.fields + std::int64_t{index} * kBlockPoints + first + lane_index());
      multiply_chunk(pass, block, chunks, chunk_count, own, first > 0, storage, [&](const StagedChunk& chunk) {
        chunk.for_each_shell(warp, kWarps, offset,
                             [&](auto l, const StagedShell& shell, int, const Point& r, const Radial& radial) {
                               double* out = &storage.table[shell.row][lane_index()];
                               store_values<decltype(l)::kMost>(r, radial, out, kStride);
                               store_weighted<decltype(l)::kMost>(r, radial, field, out + kWarp, kStride);
                             });
      });
      storage.rows.for_each_shell(
          warp, kWarps, offset, [&](auto l, const StagedShell& shell, int n, const Point& r, const Radial& radial) {
            const double* x = &storage.table[shell.row][lane_index()];
            const double sum =
                warp_sum_by_octet(shell_gradient<decltype(l)::kMost>(r, radial, field.vector, x, x + kWarp, kStride));
            if (octet_axis() >= 0) sums[n][octet_axis()] = first == 0 ? sum : sums[n][octet_axis()] + sum;
          });
    }
    __syncthreads();
    // The first shell of each atom collects that atom's share.
    const StagedChunk& rows = storage.rows;
    for (int item = static_cast<int>(threadIdx.x); item < 3 * rows.shell_count; item += kThreads) {
      const int atom = rows.shells[item / 3].atom;
      if (item >= 3 && rows.shells[item / 3 - 1].atom == atom) continue;
      double sum = 0;
      for (int n = item / 3; n < rows.shell_count && rows.shells[n].atom == atom; ++n) sum += sums[n][item % 3];
      add_exact<Resolution::kGradient>(task.gradient[3 * atom + item % 3], sum);
      if (task.response_scratch != nullptr)
        add_exact<Resolution::kGradient>(task.gradient[3 * block.atom + item % 3], -sum);
    }
  }
}

}  // namespace

void evaluate_density_on(Launcher& launcher, std::span<const GridPass> tasks) {
  const auto blocks = [](const GridPass& task) { return kHalves * task.grid.block_count; };
  launcher.in_batches(tasks, blocks, [&](const Batch<GridPass>& batch) {
    allow_shared_memory(density_kernel, sizeof(DensityStorage));
    density_kernel<<<batch.grid(batch.largest(blocks)), kThreads, sizeof(DensityStorage), launcher.stream()>>>(
        batch.on_device);
    check_launch("density_kernel");
  });
}

void add_orbital_gradient_on(Launcher& launcher, std::span<const GridGradient> tasks) {
  const auto blocks = [](const GridGradient& task) { return task.pass.grid.block_count; };
  launcher.in_batches(tasks, blocks, [&](const Batch<GridGradient>& batch) {
    allow_shared_memory(gradient_kernel, sizeof(DensityStorage));
    gradient_kernel<<<batch.grid(batch.largest(blocks)), kThreads, sizeof(DensityStorage), launcher.stream()>>>(
        batch.on_device);
    check_launch("gradient_kernel");
  });
}

}  // namespace assay::kernels::dft::on_cuda
