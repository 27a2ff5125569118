// The exchange-correlation matrix: for each pair of a block's chunks, values * weighted values^T over its points.
#include "kernels/cuda/dft/chunk.cuh"

namespace assay::kernels::dft::on_cuda {
namespace {

template <typename Real>
constexpr int kThreads = (kIsFloat<Real> ? 8 : 16) * kWarp;

/// kPoints points at a time: 64 where a thread block may have the memory, which for doubles is 160 KB, and
/// otherwise 32.
template <typename Real, int kPoints>
struct PotentialStorage {
  static constexpr int kStride = kPoints + 4;  ///< The rows of a fragment then lie in different banks.

  Real values[kChunkFunctions][kStride];
  Real weighted[kChunkFunctions][kStride];
  StagedChunk<Real> rows;
  StagedChunk<Real> columns;
  Real offsets[3][kBlockPoints];
  Real fields[4][kBlockPoints];
  Real scales[kIsFloat<Real> ? kBlockPoints : 1];

  /// By 128 consecutive threads, numbered by `point`; a barrier must follow. The scalar is halved for half + half^T. A
  /// product of halves comes out kHalfScale^2 times too large.
  __device__ __forceinline__ void load_point(const GridBlock& block, int point, const Field& field, Real scale) {
    const Point offset = point_offset(block, point);
    const Real factor = kIsFloat<Real> ? kHalfScale * kHalfScale / scale : 1;
    if constexpr (kIsFloat<Real>) scales[point] = scale;
    fields[3][point] = static_cast<Real>(field.scalar) * factor / 2;
    for (int axis = 0; axis < 3; ++axis) {
      offsets[axis][point] = static_cast<Real>(offset[axis]);
      fields[axis][point] = static_cast<Real>(field.vector[axis]) * factor;
    }
  }
};

/// What a thread block may have on Volta. Ada and the smaller Ampere cards allow 3 KiB more.
constexpr std::size_t kLeastSharedMemory = std::size_t{96} << 10;
static_assert(sizeof(PotentialStorage<double, 32>) <= kLeastSharedMemory);

/// A warp's part of a 128 x 128 product. Its fragments lie far apart, so that short chunks still load all warps.
template <typename Real>
class ChunkProduct;

template <>
class ChunkProduct<double> {
 public:
  __device__ __forceinline__ ChunkProduct(int rows, int columns)
      : first_row_(warp_index() / 4 * 16),
        first_column_((warp_index() + warp_index() / 4) % 4 * 8),
        rows_(rows),
        columns_(columns) {}

  template <int kPoints>
  __device__ __forceinline__ void add(const PotentialStorage<double, kPoints>& storage) {
    if (first_row_ >= rows_ || first_column_ >= columns_) return;
    const int across = (columns_ - first_column_ + kColumnStep - 1) / kColumnStep;
    with_fixed<1, 2>(first_row_ + kRowStep < rows_ ? 2 : 1, [&](auto down) {
      with_fixed<1, 4>(across,
                       [&](auto wide) { add_fragments<decltype(down)::kMost, decltype(wide)::kMost>(storage); });
    });
  }

  template <typename Storage>
  __device__ __forceinline__ void add_to(const Matrix& out, const Storage& storage, bool /*diagonal*/) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int row = first_row_ + i / 2 * kRowStep + i % 2 * 8 + lane_index() / 4;
      if (row >= rows_) continue;
      double* line = &out(storage.rows.functions[row], 0);
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        const int column = first_column_ + j / 2 * kColumnStep + column_of(lane_index() % 4 * 2 + j % 2);
        if (column < columns_)
          add_exact<Resolution::kMatrix>(line[storage.columns.functions[column]],
                                         sums_[i / 2][j / 2][i % 2 * 2 + j % 2]);
      }
    }
  }

 private:
  static constexpr int kRowStep = 64;
  static constexpr int kColumnStep = 32;

  /// A fragment's columns are dealt out so that four lanes add to four neighbours, and still load without conflict.
  static __device__ __forceinline__ int column_of(int n) { return n % 2 == 0 ? n / 2 : 4 + ((n / 2) ^ 2); }

  template <int kDown, int kAcross, int kPoints>
  __device__ __forceinline__ void add_fragments(const PotentialStorage<double, kPoints>& storage) {
    constexpr std::ptrdiff_t kStride = PotentialStorage<double, kPoints>::kStride;
    const double* a = &storage.values[first_row_ + lane_index() / 4][lane_index() % 4];
    const double* b = &storage.weighted[first_column_ + column_of(lane_index() / 4)][lane_index() % 4];
    const auto fragment = [](const double* values) { return double2{values[0], values[4]}; };
#pragma unroll 2
    for (int k = 0; k < kPoints; k += 8) {
      double2 rows[2 * kDown];
#pragma unroll
      for (int i = 0; i < 2 * kDown; ++i) rows[i] = fragment(a + (i / 2 * kRowStep + i % 2 * 8) * kStride + k);
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        const double2 column = fragment(b + j * kColumnStep * kStride + k);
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

template <>
class ChunkProduct<float> {
 public:
  __device__ __forceinline__ ChunkProduct(int rows, int columns) : rows_(rows), columns_(columns) {}

  template <int kPoints>
  __device__ __forceinline__ void add(const PotentialStorage<float, kPoints>& storage) {
    if (row(0) >= rows_) return;
    const int lane = lane_index();
#pragma unroll 1
    for (int k = 0; k < kPoints; k += 16) {
      SplitFragment a[kDown];
#pragma unroll
      for (int i = 0; i < kDown; ++i)
        a[i] = SplitFragment::load<kPoints>(storage.values[row(i) + lane % 16], k + lane / 16 * 8);
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        if (column(j) >= columns_) break;
        const auto b =
            SplitFragment::load<kPoints>(storage.weighted[column(j) + lane / 16 * 8 + lane % 8], k + lane / 8 % 2 * 8);
        mma(sums_[0][j], a[0], b);
        if (row(1) < rows_) mma(sums_[1][j], a[1], b);
      }
    }
  }

  /// The atomic additions would take longer than the product. So it goes through the tables' memory, where a warp reads
  /// along a row, and a diagonal product is folded into its lower triangle.
  template <typename Storage>
  __device__ __forceinline__ void add_to(const Matrix& out, Storage& storage, bool diagonal) const {
    using Square = float[kChunkFunctions][kChunkFunctions + 1];
    static_assert(sizeof(Square) <= offsetof(Storage, rows));
    auto& square = reinterpret_cast<Square&>(storage);
    __syncthreads();
#pragma unroll
    for (int fragment = 0; fragment < kDown * kAcross; ++fragment) {
      const int i = fragment / kAcross;
      const int j = fragment % kAcross;
      if (row(i) >= rows_ || column(j) >= columns_) continue;
#pragma unroll
      for (int n = 0; n < 8; ++n)
        square[row(i) + n / 2 % 2 * 8 + lane_index() / 4][column(j) + n / 4 * 8 + lane_index() % 4 * 2 + n % 2] =
            sums_[i][j][n / 4][n % 4];
    }
    __syncthreads();
    for (int across = lane_index(); across < columns_; across += kWarp) {
      double* line = out.data + storage.columns.functions[across];
#pragma unroll 4
      for (int down = (diagonal ? across - lane_index() : 0) + warp_; down < rows_; down += kThreads<float> / kWarp) {
        const float sum = square[down][across] + (diagonal && across < down ? square[across][down] : 0);
        if (!diagonal || across <= down)
          add_exact<Resolution::kMatrix>(line[storage.rows.functions[down] * out.stride()],
                                         sum / (kHalfScale * kHalfScale));
      }
    }
  }

 private:
  static constexpr int kDown = 2;
  static constexpr int kAcross = 4;

  [[nodiscard]] __device__ __forceinline__ int row(int i) const { return warp_ / 2 * 16 + 64 * i; }
  [[nodiscard]] __device__ __forceinline__ int column(int j) const { return warp_ % 2 * 16 + 32 * j; }

  float sums_[kDown][kAcross][2][4] = {};
  int warp_ = warp_index();
  int rows_;
  int columns_;
};

/// A thread has kCount of the points from `first` on, for a share of the shells. For tau, both tables hold the
/// derivatives along one axis. That product is symmetric, so of two different chunks only one order is computed, at
/// twice the weight.
template <bool kTau, int kCount, typename Real, int kPoints>
__device__ __forceinline__ void fill_tables(PotentialStorage<Real, kPoints>& storage, bool diagonal, int first,
                                            int axis) {
  constexpr int kGroups = kThreads<Real> * kCount / kPoints;
  const int group = warp_index() / (kPoints / kCount / kWarp);
  const auto column = static_cast<int>(threadIdx.x * kCount % kPoints);
  const auto offsets = vectors_at<kCount>(storage.offsets, first + column);
  const auto vectors = vectors_at<kCount>(storage.fields, first + column);
  const auto scalars = Adjacent<Real, kCount>::at(&storage.fields[3][first + column]);
  Adjacent<Real, kCount> scales{};
  if constexpr (kIsFloat<Real>) scales = Adjacent<Real, kCount>::at(&storage.scales[first + column]);
  const auto store_left = [&](auto l, const auto& shell, int /*index*/, const auto& r, const auto& radials) {
    constexpr int kL = decltype(l)::kMost;
    store_rows<kL, kPoints, kCount>(storage.values + shell.row, column, [&](int n, Real* out, int stride) {
      store_scaled<kL, kTau>(r[n], radials[n], axis, scales.values[n], out, stride);
    });
  };
  if (!diagonal) storage.rows.for_each_shell(kGroups - 1 - group, kGroups, offsets, store_left);
  storage.columns.for_each_shell(
      group, kGroups, offsets, [&](auto l, const auto& shell, int index, const auto& r, const auto& radials) {
        constexpr int kL = decltype(l)::kMost;
        if (diagonal) store_left(l, shell, index, r, radials);
        store_rows<kL, kPoints, kCount>(storage.weighted + shell.row, column, [&](int n, Real* out, int stride) {
          const Real scalar = scalars.values[n];
          store_weighted<kL>(
              r[n], radials[n],
              kTau ? along_axis(axis, diagonal ? scalar / 2 : scalar) : FieldOf<Real>{scalar, vectors[n]}, out, stride);
        });
      });
}

template <bool kTau, typename Real, int kPoints, int kCount>
__global__ void __launch_bounds__(kThreads<Real>, kIsFloat<Real> ? 2 : 1)
    potential_kernel(const GridPass* __restrict__ tasks) {
  constexpr int kAxes = kTau ? 3 : 1;
  const GridPass& task = tasks[blockIdx.y];
  const auto index = static_cast<int>(blockIdx.x);
  if (index >= task.grid.block_count) return;
  auto& storage = dynamic_shared<PotentialStorage<Real, kPoints>>();
  const GridBlock block = task.grid.blocks[index];
  const Chunk* chunks = task.grid.chunks_of(index);
  const int chunk_count = chunks->chunk_count;
  prefetch_later_block(task.grid, index, kTau ? nullptr : task.fields);
  const auto thread = static_cast<int>(threadIdx.x);
  if (thread >= kThreads<Real> - kBlockPoints) {
    const std::int64_t at = std::int64_t{index} * kBlockPoints + thread % kBlockPoints;
    storage.load_point(block, thread % kBlockPoints, kTau ? Field{task.tau[at], {}} : read_field(task.fields + at),
                       scale_at<Real>(task.grid, at));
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
    ChunkProduct<Real> product(storage.rows.function_count, storage.columns.function_count);
#pragma unroll 1
    for (int round = 0; round < kBlockPoints / kPoints * kAxes; ++round) {
      if (round > 0) __syncthreads();
      fill_tables<kTau, kCount>(storage, row_chunk == column_chunk, round / kAxes * kPoints, round % kAxes);
      __syncthreads();
      product.add(storage);
    }
    product.add_to(task.half_fock, storage, row_chunk == column_chunk);
  }
}

template <typename Real, int kPoints, int kCount>
constexpr GridKernelPair<GridPass> kPotentialKernels = {
    {potential_kernel<false, Real, kPoints, kCount>, potential_kernel<true, Real, kPoints, kCount>},
    1,
    kThreads<Real>,
    sizeof(PotentialStorage<Real, kPoints>)};

std::size_t most_shared_memory() {
#ifdef ASSAY_LEAST_SHARED_MEMORY  // For testing the older cards' kernels on a newer one.
  return kLeastSharedMemory;
#else
  return cuda::device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
#endif
}

}  // namespace

void add_potential_on(Launcher& launcher, std::span<const GridPass> tasks) {
  const bool roomy = sizeof(PotentialStorage<double, 64>) <= most_shared_memory();
  launch_grid_pass(launcher, tasks, std::identity(), takes_doubles,
                   roomy ? kPotentialKernels<double, 64, 1> : kPotentialKernels<double, 32, 1>);
  launch_grid_pass(launcher, tasks, std::identity(), takes_floats, kPotentialKernels<float, 64, 2>);
}

}  // namespace assay::kernels::dft::on_cuda
