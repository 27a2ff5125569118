// The exchange-correlation matrix: for each pair of a block's chunks, values * weighted values^T over its points.
#include "kernels/cuda/dft/chunk.cuh"

namespace assay::kernels::dft::on_cuda {
namespace {

constexpr int kWarps = 16;
constexpr int kThreads = kWarps * kWarp;

/// kPoints points at a time: 64 where a thread block may have 170 KB of shared memory, and otherwise 32.
template <int kPoints>
struct PotentialStorage {
  /// With 64 points, two rows of a fragment then lie in different banks. With 32 there is no room for that.
  static constexpr int kStride = kPoints + kPoints / 8;

  double values[kChunkFunctions][kStride];
  double weighted[kChunkFunctions][kStride];
  StagedChunk rows;
  StagedChunk columns;
  double offsets[3][kBlockPoints];
  double fields[4][kBlockPoints];

  /// By 128 consecutive threads, numbered by `point`; a barrier must follow. The scalar is halved for half + half^T.
  __device__ __forceinline__ void load_point(const GridBlock& block, int point, const Field& field) {
    const Point offset = point_offset(block, point);
    fields[3][point] = field.scalar / 2;
    for (int axis = 0; axis < 3; ++axis) {
      offsets[axis][point] = offset[axis];
      fields[axis][point] = field.vector[axis];
    }
  }
};

/// What a thread block may have on Volta. Ada and the smaller Ampere cards allow 3 KiB more.
constexpr std::size_t kLeastSharedMemory = std::size_t{96} << 10;
static_assert(sizeof(PotentialStorage<32>) <= kLeastSharedMemory);

/// A warp's part of a 128 x 128 product: every fourth fragment both ways, so that short chunks still load all warps.
class ChunkProduct {
 public:
  __device__ __forceinline__ ChunkProduct(int rows, int columns)
      : first_row_(warp_index() / 4 * 16),
        first_column_((warp_index() + warp_index() / 4) % 4 * 8),
        rows_(rows),
        columns_(columns) {}

  template <int kPoints>
  __device__ __forceinline__ void add(const PotentialStorage<kPoints>& storage) {
    if (first_row_ >= rows_ || first_column_ >= columns_) return;
    const int across = (columns_ - first_column_ + kColumnStep - 1) / kColumnStep;
    with_fixed<1, 2>(first_row_ + kRowStep < rows_ ? 2 : 1, [&](auto down) {
      with_fixed<1, 4>(across,
                       [&](auto wide) { add_fragments<decltype(down)::kMost, decltype(wide)::kMost>(storage); });
    });
  }

  __device__ __forceinline__ void add_to(const Matrix& out, const StagedChunk& rows, const StagedChunk& columns) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int row = first_row_ + i / 2 * kRowStep + i % 2 * 8 + lane_index() / 4;
      if (row >= rows_) continue;
      double* line = &out(rows.functions[row], 0);
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        const int column = first_column_ + j / 2 * kColumnStep + column_of(lane_index() % 4 * 2 + j % 2);
        if (column < columns_)
          add_exact<Resolution::kMatrix>(line[columns.functions[column]], sums_[i / 2][j / 2][i % 2 * 2 + j % 2]);
      }
    }
  }

 private:
  static constexpr int kRowStep = 64;
  static constexpr int kColumnStep = 32;

  /// A fragment's columns are dealt out so that four lanes add to four neighbours, and still load without conflict.
  static __device__ __forceinline__ int column_of(int n) { return n % 2 == 0 ? n / 2 : 4 + ((n / 2) ^ 1); }

  template <int kDown, int kAcross, int kPoints>
  __device__ __forceinline__ void add_fragments(const PotentialStorage<kPoints>& storage) {
    constexpr std::ptrdiff_t kStride = PotentialStorage<kPoints>::kStride;
    const double* a = &storage.values[first_row_ + lane_index() / 4][lane_index() % 4 * 2];
    const double* b = &storage.weighted[first_column_ + column_of(lane_index() / 4)][lane_index() % 4 * 2];
#pragma unroll 2
    for (int k = 0; k < kPoints; k += 8) {
      double2 rows[2 * kDown];
#pragma unroll
      for (int i = 0; i < 2 * kDown; ++i) rows[i] = pair_at(a + (i / 2 * kRowStep + i % 2 * 8) * kStride + k);
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        const double2 column = pair_at(b + j * kColumnStep * kStride + k);
#pragma unroll
        for (int i = 0; i < kDown; ++i) mma(sums_[i][j], rows[2 * i], rows[2 * i + 1], column);
      }
    }
  }

  double sums_[2][4][4] = {};
  int first_row_;
  int first_column_;
  int rows_;
  int columns_;
};

/// For tau, both tables hold the derivatives along one axis. That product is symmetric, so of two different chunks only
/// one order is computed, at twice the weight.
template <bool kTau, int kPoints>
__device__ __forceinline__ void fill_tables(PotentialStorage<kPoints>& storage, bool diagonal, int point, int axis) {
  constexpr int kStride = PotentialStorage<kPoints>::kStride;
  constexpr int kGroups = kThreads / kPoints;
  const int group = warp_index() / (kPoints / kWarp);
  const auto column = static_cast<int>(threadIdx.x % kPoints);
  const Point offset = {storage.offsets[0][point], storage.offsets[1][point], storage.offsets[2][point]};
  const Field field = kTau ? along_axis(axis, storage.fields[3][point] * (diagonal ? 0.5 : 1))
                           : Field{storage.fields[3][point],
                                   {storage.fields[0][point], storage.fields[1][point], storage.fields[2][point]}};
  const auto store_left = [&](auto l, const StagedShell& shell, int /*index*/, const Point& r, const Radial& radial) {
    double* out = &storage.values[shell.row][column];
    if (kTau) store_weighted<decltype(l)::kMost>(r, radial, along_axis(axis, 1), out, kStride);
    if (!kTau) store_values<decltype(l)::kMost>(r, radial, out, kStride);
  };
  if (!diagonal) storage.rows.for_each_shell(kGroups - 1 - group, kGroups, offset, store_left);
  storage.columns.for_each_shell(
      group, kGroups, offset, [&](auto l, const StagedShell& shell, int index, const Point& r, const Radial& radial) {
        if (diagonal) store_left(l, shell, index, r, radial);
        store_weighted<decltype(l)::kMost>(r, radial, field, &storage.weighted[shell.row][column], kStride);
      });
}

template <bool kTau, int kPoints>
__global__ void __launch_bounds__(kThreads, 1) potential_kernel(const GridPass* __restrict__ tasks) {
  constexpr int kAxes = kTau ? 3 : 1;
  const GridPass& task = tasks[blockIdx.y];
  const auto index = static_cast<int>(blockIdx.x);
  if (index >= task.grid.block_count) return;
  auto& storage = dynamic_shared<PotentialStorage<kPoints>>();
  const GridBlock block = task.grid.blocks[index];
  const Chunk* chunks = task.grid.chunks_of(index);
  const int chunk_count = chunks->chunk_count;
  prefetch_later_block(task.grid, index, kTau ? nullptr : task.fields);
  const auto thread = static_cast<int>(threadIdx.x);
  if (thread >= kThreads - kBlockPoints) {
    const std::int64_t at = std::int64_t{index} * kBlockPoints + thread % kBlockPoints;
    storage.load_point(block, thread % kBlockPoints, kTau ? Field{task.tau[at], {}} : read_field(task.fields + at));
  }

  for (int pair = 0; pair < chunk_count * chunk_count; ++pair) {
    const int row_chunk = pair / chunk_count;
    const int column_chunk = pair % chunk_count;
    if (kTau && column_chunk > row_chunk) continue;
    if (pair > 0) __syncthreads();
    if (thread < 2 * kChunkFunctions) {
      const bool of_rows = thread < kChunkFunctions;
      (of_rows ? storage.rows : storage.columns)
          .load(task.grid, block, chunks[of_rows ? row_chunk : column_chunk], thread % kChunkFunctions);
    }
    __syncthreads();
    ChunkProduct product(storage.rows.function_count, storage.columns.function_count);
#pragma unroll 1
    for (int round = 0; round < kBlockPoints / kPoints * kAxes; ++round) {
      if (round > 0) __syncthreads();
      fill_tables<kTau>(storage, row_chunk == column_chunk, round / kAxes * kPoints + thread % kPoints, round % kAxes);
      __syncthreads();
      product.add(storage);
    }
    product.add_to(task.half_fock, storage.rows, storage.columns);
  }
}

std::size_t most_shared_memory() {
#ifdef ASSAY_AS_VOLTA  // For testing the older cards' kernels on a newer one.
  return kLeastSharedMemory;
#else
  int device = 0;
  int bytes = 0;
  check(cudaGetDevice(&device), "cudaGetDevice");
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device), "cudaDeviceGetAttribute");
  return bytes;
#endif
}

}  // namespace

void add_potential_on(Launcher& launcher, std::span<const GridPass> tasks) {
  const auto launch = [&](auto points) {
    constexpr int kPoints = decltype(points)::kMost;
    launch_grid_pass(launcher, tasks, std::identity(),
                     {potential_kernel<false, kPoints>, potential_kernel<true, kPoints>}, 1, kThreads,
                     sizeof(PotentialStorage<kPoints>));
  };
  if (sizeof(PotentialStorage<64>) <= most_shared_memory()) return launch(Fixed<64>{});
  launch(Fixed<32>{});
}

}  // namespace assay::kernels::dft::on_cuda
