// Exact exchange in single precision, for many small molecules at once. All operands lie in memory as split halves: the
// tensor and the orbitals in groups of 16 along a row, and Y in groups of 32.
#include "kernels/api/dft_exchange.hpp"
#include "kernels/cuda/dft/general_product.cuh"
#include "kernels/cuda/dft/split_half.cuh"
#include "kernels/math/exact_sum.hpp"

namespace assay::kernels::dft::on_cuda {
namespace {

constexpr int kGroup = 16;

/// These factors suit the values to the range of FP16. That of the tensor is also that of Y.
constexpr float kTensorScale = 512;
constexpr float kOrbitalScale = 32;

/// Two values at `index`, in an array of whole groups.
__device__ __forceinline__ void store_pair(float* out, std::int64_t index, double2 pair, float scale) {
  store_split<kGroup>(out + index / kGroup * kGroup, static_cast<int>(index % kGroup),
                      {scale * static_cast<float>(pair.x), scale * static_cast<float>(pair.y)});
}

struct RoundTensor {
  float* rounded;
  int width;

  __device__ void operator()(std::int64_t row, int column, double2 pair) const {
    if (column < width) store_pair(rounded + row * width, column, pair, kTensorScale);
  }
};

constexpr int orbital_stride(const RoundedExchange& task) { return Matrix{nullptr, task.count}.stride(); }

/// The work buffer begins with the orbitals, and a row of zeros after them.
struct SplitOrbitals {
  static constexpr std::int64_t count(const RoundedExchange& task) { return task.coefficient_count() / 2; }
  __device__ void operator()(const RoundedExchange& task, std::int64_t item) const {
    const auto function = static_cast<int>(2 * item / orbital_stride(task));
    const auto first = static_cast<int>(2 * item % orbital_stride(task));
    const auto at = [&](int n) {
      return function < task.pattern.functions && first + n < task.count ? task.orbitals(function, first + n) : 0;
    };
    store_pair(task.work, 2 * item, {at(0), at(1)}, kOrbitalScale);
  }
};

constexpr int kTransformWarps = 4;
constexpr int kAuxTile = kTransformWarps * kWarp;
constexpr int kOrbitalGroups = 4;

/// The four spare floats of a row put the eight rows of a fragment into different banks.
struct TransformStage {
  float tensor[kStepDepth][kAuxTile + 4];
  float orbitals[kStepDepth][kOrbitalGroups * kGroup + 4];
};

constexpr int aux_tiles(const RoundedExchange& task) { return static_cast<int>(blocks_for(task.width, kAuxTile)); }
constexpr int transform_tiles(const RoundedExchange& task) {
  return aux_tiles(task) * static_cast<int>(blocks_for(task.count, kOrbitalGroups * kGroup));
}

/// Y[i][nu][P] for one nu, 128 values of P and up to 64 orbitals. Blocks that start together differ in nu, and so
/// find in the cache the rows that their partners have read.
__global__ void __launch_bounds__(kTransformWarps* kWarp, 4) rounded_transform(const RoundedExchange* tasks) {
  constexpr int kRowsPerWarp = kStepDepth / kTransformWarps;
  const RoundedExchange task = tasks[blockIdx.z];
  const auto nu = static_cast<int>(blockIdx.x);
  const auto tile = static_cast<int>(blockIdx.y);
  if (nu >= task.pattern.functions || tile >= transform_tiles(task)) return;
  const int first_aux = tile % aux_tiles(task) * kAuxTile;
  const int first_orbital = tile / aux_tiles(task) * kOrbitalGroups * kGroup;
  const int groups = min(kOrbitalGroups, static_cast<int>(blocks_for(task.count - first_orbital, kGroup)));
  const PartnerList list = task.pattern.lists[nu];
  const Partner* partners = task.pattern.partners + list.first;
  const int lane = lane_index();
  const int first_k = warp_index() * kRowsPerWarp;

  Partner next[kRowsPerWarp];
  const auto place = [&](int step, int n) { return min(step * kStepDepth + first_k + n, list.count - 1); };
  const auto look_up = [&](int step) {
#pragma unroll
    for (int n = 0; n < kRowsPerWarp; ++n) next[n] = partners[place(step, n)];
  };
  const float* tensor = task.tensor + first_aux + 4 * lane;
  const float* orbitals = task.work + first_orbital + 4 * lane;
  const auto fetch = [&](int step, TransformStage& stage) {
#pragma unroll
    for (int n = 0; n < kRowsPerWarp; ++n) {
      const int k = first_k + n;
      const std::int64_t row = list.row_of(place(step, n), next[n]);
      const int function = step * kStepDepth + k < list.count ? next[n].function : task.pattern.functions;
      if (first_aux + 4 * lane < task.width)
        __pipeline_memcpy_async(&stage.tensor[k][4 * lane], tensor + row * task.stride, 16);
      if (4 * lane < groups * kGroup)
        __pipeline_memcpy_async(&stage.orbitals[k][4 * lane], orbitals + function * orbital_stride(task), 16);
    }
    look_up(step + 1);
  };
  look_up(0);

  const int own_aux = warp_index() * kWarp;
  const bool active = first_aux + own_aux < task.width;
  float sums[kOrbitalGroups][2][2][4] = {};
  const auto use = [&](const TransformStage& stage, int half) {
    if (half == 0 || !active) return;
    const float* row = stage.tensor[lane % 16] + own_aux;
    const SplitFragment b[] = {SplitFragment::load<kGroup, true>(row, lane / 16 * 8),
                               SplitFragment::load<kGroup, true>(row + kGroup, lane / 16 * 8)};
#pragma unroll
    for (int i = 0; i < kOrbitalGroups; ++i) {
      if (i >= groups) break;
      const auto a =
          SplitFragment::load<kGroup, true>(stage.orbitals[lane / 16 * 8 + lane % 8] + i * kGroup, lane / 8 % 2 * 8);
      mma_to_nearest(sums[i][0], a, b[0]);
      mma_to_nearest(sums[i][1], a, b[1]);
    }
  };
  run_pipeline<TransformStage>(static_cast<int>(blocks_for(list.count, kStepDepth)), fetch, use);

  // The order of P is immaterial to the sum over it, so a lane's eight values of a row go side by side.
  float* y = task.work + task.coefficient_count() + std::int64_t{nu} * task.width + first_aux + own_aux;
#pragma unroll
  for (int row = 0; row < 2 * kOrbitalGroups; ++row) {
    const std::int64_t orbital = first_orbital + 8 * row + lane / 4;
    if (!active || orbital >= task.count) continue;
    float values[8];
#pragma unroll
    for (int n = 0; n < 8; ++n) values[n] = sums[row / 2][n / 4][n / 2 % 2][row % 2 * 2 + n % 2] / kOrbitalScale;
    store_split<kWarp>(y + orbital * task.pattern.functions * task.width, lane % 4 * 8, values);
  }
}

constexpr int kGramWarps = 6;
constexpr int kGramTile = 96;
constexpr int kOrbitalsPerBlock = 3;

struct GramStage {
  float rows[2][kGramTile][kWarp + 4];
};

constexpr int gram_tiles_across(const RoundedExchange& task) {
  return static_cast<int>(blocks_for(task.pattern.functions, kGramTile));
}
constexpr int gram_tiles(const RoundedExchange& task) {
  return gram_tiles_across(task) * (gram_tiles_across(task) + 1) / 2;
}

/// A warp's part of a tile of the lower triangle. Its fragments lie apart, so that the tiles at the diagonal and the
/// edge still load all warps.
struct GramTile {
  int2 corner = {0, static_cast<int>(blockIdx.x)};
  bool diagonal;
  int rows;
  int columns;
  int warp = warp_index();
  float sums[2][3][2][4] = {};

  __device__ __forceinline__ explicit GramTile(const RoundedExchange& task) {
    const int side = kGroup * static_cast<int>(blocks_for(task.pattern.functions, kGroup * gram_tiles_across(task)));
    while (corner.y > corner.x) corner.y -= ++corner.x;
    corner = {corner.x * side, corner.y * side};
    diagonal = corner.x == corner.y;
    rows = min(side, task.pattern.functions - corner.x);
    columns = diagonal ? rows : side;
  }

  [[nodiscard]] __device__ __forceinline__ int row_of(int i) const { return (warp / 2 + 3 * i) * kGroup; }
  [[nodiscard]] __device__ __forceinline__ int column_of(int j) const { return (warp % 2 + 2 * j) * kGroup; }
  [[nodiscard]] __device__ __forceinline__ bool holds(int row, int column) const {
    return row < rows && column < (diagonal ? row + 1 : columns);
  }

  __device__ __forceinline__ void add(const GramStage& stage, int k) {
    const int lane = lane_index();
    const SplitFragment a[] = {SplitFragment::load<kWarp>(stage.rows[0][row_of(0) + lane % 16], k + lane / 16 * 8),
                               SplitFragment::load<kWarp>(stage.rows[0][row_of(1) + lane % 16], k + lane / 16 * 8)};
#pragma unroll
    for (int j = 0; j < 3; ++j) {
      const bool wanted[] = {holds(row_of(0), column_of(j)), holds(row_of(1), column_of(j))};
      if (!wanted[0] && !wanted[1]) break;
      const auto b = SplitFragment::load<kWarp>(stage.rows[diagonal ? 0 : 1][column_of(j) + lane / 16 * 8 + lane % 8],
                                                k + lane / 8 % 2 * 8);
      if (wanted[0]) mma_to_nearest(sums[0][j], a[0], b);
      if (wanted[1]) mma_to_nearest(sums[1][j], a[1], b);
    }
  }

  __device__ __forceinline__ void add_to(const Matrix& out, double scale) const {
#pragma unroll
    for (int n = 0; n < 48; ++n) {
      const int i = n / 24;
      const int j = n / 8 % 3;
      const int row = row_of(i) + n / 2 % 2 * 8 + lane_index() / 4;
      const int column = column_of(j) + n / 4 % 2 * 8 + lane_index() % 4 * 2 + n % 2;
      if (!holds(row, column)) continue;
      add_exact<Resolution::kMatrix>(out(corner.x + row, corner.y + column),
                                     (diagonal && row == column ? 0.5 : 1) * scale * sums[i][j][n / 4 % 2][n % 4]);
    }
  }
};

/// One tile, summed over a few orbitals.
__global__ void __launch_bounds__(kGramWarps* kWarp, 2) rounded_gram(const RoundedExchange* tasks) {
  constexpr int kRowsPerPass = kGramWarps * kWarp / 8;
  const RoundedExchange task = tasks[blockIdx.z];
  const int first_orbital = static_cast<int>(blockIdx.y) * kOrbitalsPerBlock;
  if (static_cast<int>(blockIdx.x) >= gram_tiles(task) || first_orbital >= task.count) return;
  const int orbitals = min(kOrbitalsPerBlock, task.count - first_orbital);
  const std::int64_t functions = task.pattern.functions;
  GramTile tile(task);

  const auto own_row = static_cast<int>(threadIdx.x / 8);
  const auto own_k = static_cast<int>(threadIdx.x % 8 * 4);
  // The first values of P are the largest, and come last so that the small ones are not rounded away.
  const float* y =
      task.work + task.coefficient_count() + (first_orbital * functions + own_row + 1) * task.width - kWarp + own_k;
  int orbital = 0;
  const auto fetch = [&](int /*step*/, GramStage& stage) {
    const float* of_orbital = y + orbital * functions * task.width;
#pragma unroll
    for (int first = 0; first < kGramTile; first += kRowsPerPass) {
      const int row = first + own_row;
      if (row < tile.rows)
        __pipeline_memcpy_async(&stage.rows[0][row][own_k], of_orbital + (tile.corner.x + first) * task.width, 16);
      if (row < tile.columns && !tile.diagonal)
        __pipeline_memcpy_async(&stage.rows[1][row][own_k], of_orbital + (tile.corner.y + first) * task.width, 16);
    }
    if (++orbital < orbitals) return;
    orbital = 0;
    y -= kWarp;
  };
  run_pipeline<GramStage>(orbitals * (task.width / kWarp), fetch,
                          [&](const GramStage& stage, int half) { tile.add(stage, 2 * half); });
  tile.add_to(task.out, task.scale / (kTensorScale * kTensorScale));
}

class CudaRoundedExchange final : public RoundedExchangeKernels {
 public:
  explicit CudaRoundedExchange(std::shared_ptr<Launcher> launcher) : launcher_(std::move(launcher)) {}

  void multiply(const GeneralProduct& task, float* rounded, int width) override {
    launch_general_product<false, false>(*launcher_, task, RoundTensor{rounded, width});
  }

  void add_matrices(std::span<const RoundedExchange> tasks) override {
    const auto size = [](const RoundedExchange& task) { return task.count == 0 ? 0 : task.work_size(); };
    launcher_->in_batches(tasks, size, [&](const Batch<RoundedExchange>& batch) {
      const auto grid = [&](const auto& x, const auto& y) {
        return dim3(batch.largest(x), batch.largest(y), batch.tasks.size());
      };
      const auto functions = [](const RoundedExchange& task) { return task.pattern.functions; };
      const auto parts = [](const RoundedExchange& task) { return blocks_for(task.count, kOrbitalsPerBlock); };
      for_each_item(*launcher_, batch, SplitOrbitals{});
      launch_pipelined<TransformStage>(rounded_transform, grid(functions, transform_tiles), kTransformWarps, *launcher_,
                                       batch.on_device);
      launch_pipelined<GramStage>(rounded_gram, grid(gram_tiles, parts), kGramWarps, *launcher_, batch.on_device);
    });
  }

 private:
  std::shared_ptr<Launcher> launcher_;
};

}  // namespace

std::unique_ptr<RoundedExchangeKernels> make_rounded_exchange_kernels(std::shared_ptr<Launcher> launcher) {
  return std::make_unique<CudaRoundedExchange>(std::move(launcher));
}

}  // namespace assay::kernels::dft::on_cuda
