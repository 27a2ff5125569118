// A chunk of a grid block's shells in shared memory, and the product of the density matrix with its orbital values.
#pragma once

#include <functional>

#include "kernels/cuda/dft/primitives.cuh"
#include "kernels/math/becke.hpp"
#include "kernels/math/orbitals.hpp"

namespace assay::kernels::dft::on_cuda {

struct alignas(16) StagedShell {
  Point centre;  ///< From the block's atom.
  const Primitive* primitives;
  int primitive_count;
  int l;
  int row;
  int atom;
};

struct StagedChunk {
  std::array<StagedShell, kChunkFunctions> shells;
  std::array<int, kChunkFunctions> functions;
  int shell_count;
  int function_count;

  /// By 128 consecutive threads, numbered by `index`; a barrier must follow.
  __device__ __forceinline__ void load(const Grid& grid, const GridBlock& block, const Chunk& chunk, int index) {
    const ChunkShell kept = chunk.shells[index];
    const int count = chunk.shell_count;
    functions[index] = chunk.functions[index];
    if (index < count) {
      const Shell shell = grid.shells[kept.shell];
      shells[index] = {difference(shell.centre, grid.nuclei[block.atom]),
                       shell.primitives,
                       kept.primitive_count,
                       shell.l,
                       kept.row,
                       shell.atom};
    }
    if (index == 0) {
      shell_count = count;
      function_count = chunk.function_count;
    }
  }

  /// Calls visit(Fixed<l>, shell, its index, r, radial part) at this thread's point, for shells first, first + step,
  /// ...
  template <typename Visit>
  __device__ __forceinline__ void for_each_shell(int first, int step, const Point& offset, const Visit& visit) const {
#pragma unroll 1
    for (int index = first; index < shell_count; index += step) {
      const StagedShell& shell = shells[index];
      const Point r = difference(offset, shell.centre);
      const Radial radial = radial_part(shell.primitives, shell.primitive_count, r);
      with_fixed<0, kMaxOrbitalL>(shell.l, [&](auto l) { visit(l, shell, index, r, radial); });
    }
  }
};

/// Few thread blocks share a multiprocessor, so nothing hides their first loads. Each therefore asks the cache for the
/// chunks and the fields of a block that will start a little later.
__device__ __forceinline__ void prefetch_later_block(const Grid& grid, int block, const Field* fields) {
  constexpr int kBlocksAhead = 160;
  constexpr unsigned kLine = 128;
  const int later = block + kBlocksAhead;
  if (later >= grid.block_count) return;
  const auto prefetch = [](const void* first, std::size_t bytes) {
    if (threadIdx.x * kLine < bytes)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(first) + threadIdx.x * kLine));
  };
  prefetch(grid.chunks_of(later), sizeof(Chunk) + kLine);
  prefetch(grid.blocks + later, 1);
  if (fields != nullptr) prefetch(fields + std::int64_t{later} * kBlockPoints, kBlockPoints * sizeof(Field));
}

__device__ __forceinline__ Field read_field(const Field* field) {
  const double2 first = __ldg(reinterpret_cast<const double2*>(field));
  const double2 second = __ldg(reinterpret_cast<const double2*>(field) + 1);
  return {first.x, {first.y, second.x, second.y}};
}

/// D times 64 columns of orbital values, by eight warps of 16 rows each. D comes straight from global memory.
class DensityProduct {
 public:
  static constexpr int kWarps = 8;
  static constexpr int kColumns = 64;
  static constexpr int kStride = kColumns + 4;  ///< Four rows of a fragment then lie in different banks.
  using Table = double[kChunkFunctions][kStride];

  /// The product runs over whole fragments, so the rows that complete the last one must be zero.
  static __device__ __forceinline__ void clear_padding(Table& table, int rows) {
    const int row = rows + warp_index();
    if (row < (rows + 7) / 8 * 8) pair_at(&table[row][2 * lane_index()]) = {0, 0};
  }

  // Short chunks leave warps idle; which ones differs from block to block, to spread the work over the tensor cores.
  __device__ __forceinline__ DensityProduct()
      : first_row_((warp_index() + static_cast<int>(blockIdx.x)) % kWarps * 16) {}

  __device__ __forceinline__ void add(const Matrix& density, const StagedChunk& rows, const StagedChunk& columns,
                                      const Table& table) {
    if (first_row_ >= rows.function_count) return;
    const int g = lane_index() / 4;
    const int t = lane_index() % 4;
    const double* top = &density(rows.functions[first_row_ + g], 0);
    const double* bottom = &density(rows.functions[first_row_ + g + 8], 0);
    const auto fetch = [&](int k, double2& a_top, double2& a_bottom) {
      const int left = columns.functions[k + t];
      const int right = columns.functions[k + t + 4];
      a_top = {__ldg(top + left), __ldg(top + right)};
      a_bottom = {__ldg(bottom + left), __ldg(bottom + right)};
    };
    const int depth = columns.function_count;
    double2 next_top;
    double2 next_bottom;
    fetch(0, next_top, next_bottom);
#pragma unroll 2
    for (int k = 0; k < depth; k += 8) {
      const double2 a_top = next_top;
      const double2 a_bottom = next_bottom;
      if (k + 8 < depth) fetch(k + 8, next_top, next_bottom);
#pragma unroll
      for (int j = 0; j < kColumns / 16; ++j) {  // Even columns make one fragment, and odd ones the next.
        const double2 left = pair_at(&table[k + t][16 * j + 2 * g]);
        const double2 right = pair_at(&table[k + t + 4][16 * j + 2 * g]);
        mma(sums_[2 * j], a_top, a_bottom, {left.x, right.x});
        mma(sums_[2 * j + 1], a_top, a_bottom, {left.y, right.y});
      }
    }
  }

  __device__ __forceinline__ void store(const StagedChunk& rows, Table& table) const {
    if (first_row_ >= rows.function_count) return;
#pragma unroll
    for (int j = 0; j < kColumns / 16; ++j) {
#pragma unroll
      for (int n = 0; n < 4; ++n) {
        double* out = &table[first_row_ + lane_index() / 4 + n / 2 * 8][16 * j + lane_index() % 4 * 4 + n % 2 * 2];
        pair_at(out) = {sums_[2 * j][n], sums_[2 * j + 1][n]};
      }
    }
  }

 private:
  double sums_[kColumns / 8][4] = {};
  int first_row_;
};

struct DensityStorage {
  DensityProduct::Table table;
  StagedChunk rows;
  StagedChunk columns;
};

/// Leaves one chunk's rows of D times the block's table in `storage.table`, and that chunk in `storage.rows`.
/// fill(chunk) writes a chunk's rows of the table.
template <typename Fill>
__device__ __forceinline__ void multiply_chunk(const GridPass& task, const GridBlock& block, const Chunk* chunks,
                                               int chunk_count, int own, bool staged, DensityStorage& storage,
                                               const Fill& fill) {
  const auto thread = static_cast<int>(threadIdx.x);
  __syncthreads();
  if (!staged) {
    if (thread < kChunkFunctions) storage.rows.load(task.grid, block, chunks[own], thread);
    __syncthreads();
  }
  fill(storage.rows);
  DensityProduct::clear_padding(storage.table, storage.rows.function_count);
  __syncthreads();
  DensityProduct product;
  product.add(task.density, storage.rows, storage.rows, storage.table);
  __syncthreads();
  for (int other = 0; other < chunk_count; ++other) {
    if (other == own) continue;
    if (thread < kChunkFunctions) storage.columns.load(task.grid, block, chunks[other], thread);
    __syncthreads();
    fill(storage.columns);
    DensityProduct::clear_padding(storage.table, storage.columns.function_count);
    __syncthreads();
    product.add(task.density, storage.rows, storage.columns, storage.table);
    __syncthreads();
  }
  product.store(storage.rows, storage.table);
  __syncthreads();
}

/// Launches the kernel for the density and its gradient over all tasks, and the one for tau over those that have it.
template <typename Task, typename PassOf>
void launch_grid_pass(Launcher& launcher, std::span<const Task> tasks, const PassOf& pass_of,
                      std::array<void (*)(const Task*), 2> kernels, int per_block, int threads,
                      std::size_t shared_bytes) {
  for (const bool of_tau : {false, true}) {
    const auto blocks = [&](const Task& task) {
      return of_tau && pass_of(task).tau == nullptr ? 0 : per_block * pass_of(task).grid.block_count;
    };
    launcher.in_batches(tasks, blocks, [&](const Batch<Task>& batch) {
      auto* kernel = kernels.at(of_tau ? 1 : 0);
      allow_shared_memory(kernel, shared_bytes);
      kernel<<<batch.grid(batch.largest(blocks)), threads, shared_bytes, launcher.stream()>>>(batch.on_device);
      check_launch("a pass over the grid");
    });
  }
}

void evaluate_density_on(Launcher& launcher, std::span<const GridPass> tasks);
void add_potential_on(Launcher& launcher, std::span<const GridPass> tasks);
void add_orbital_gradient_on(Launcher& launcher, std::span<const GridGradient> tasks);

}  // namespace assay::kernels::dft::on_cuda
