// The transformations between pairs of functions and orbitals. For one function nu, each is a matrix product whose
// operands are gathered through nu's partners. A block takes 128 values of P and up to 128 orbitals or partners.
#include "kernels/cuda/dft/exchange.hpp"
#include "kernels/cuda/dft/pipeline.cuh"
#include "kernels/math/monomials.hpp"

namespace assay::kernels::dft::on_cuda {
namespace {

constexpr int kAuxWarps = 4;
constexpr int kAuxTile = kAuxWarps * kWarp;
constexpr int kMostFragments = 8;

/// The sums over k of aux[k][P] * other[k][n]. A warp holds 32 values of P and kFragments times 8 of n; kSides warps
/// take turns along n.
template <int kSides, int kFragments>
struct Tile {
  static constexpr int kWarps = kAuxWarps * kSides;
  static constexpr int kColumns = 8 * kSides * kFragments;
  static constexpr int kRowsPerWarp = kStepDepth / kWarps;

  /// The four rows that a fragment reads lie in different banks.
  struct Stage {
    double aux_values[kStepDepth][kAuxTile];
    double other_values[kStepDepth][(kColumns + 15) / 16 * 16];

    __device__ __forceinline__ double* aux(int k, int p) { return &aux_values[k][p ^ (k % 4 * 4)]; }
    __device__ __forceinline__ double* other(int k, int n) { return &other_values[k][n ^ (k % 4 * 4)]; }

    /// A warp copies the first `count` values of one row.
    __device__ __forceinline__ void copy_aux(int k, const double* row, int count) {
#pragma unroll
      for (int first = 0; first < kAuxTile; first += 2 * kWarp) {
        if (const int p = first + 2 * lane_index(); p < count) __pipeline_memcpy_async(aux(k, p), row + p, 16);
      }
    }

    __device__ __forceinline__ void clear(int k) {
      for (int p = lane_index(); p < kAuxTile; p += kWarp) aux_values[k][p] = 0;
      for (int n = lane_index(); n < kColumns; n += kWarp) *other(k, n) = 0;
    }
  };

  int first_p = warp_index() % kAuxWarps * kWarp + lane_index() / 4 * 2;
  int first_n = warp_index() / kAuxWarps * 8;
  double sums[2][kFragments][4] = {};

  __device__ __forceinline__ void add(Stage& stage, int first_k, int columns) {
    const int k = first_k + lane_index() % 4;
    const double2 low[2] = {pair_at(stage.aux(k, first_p)), pair_at(stage.aux(k, first_p + 16))};
    const double2 high[2] = {pair_at(stage.aux(k + 4, first_p)), pair_at(stage.aux(k + 4, first_p + 16))};
#pragma unroll
    for (int j = 0; j < kFragments; ++j) {
      if (j == kFragments - 1 && 8 * kSides * j + first_n >= columns) break;
      const int n = 8 * kSides * j + first_n + lane_index() / 4;
      const double2 other = {*stage.other(k, n), *stage.other(k + 4, n)};
#pragma unroll
      for (int i = 0; i < 2; ++i) mma(sums[i][j], {low[i].x, high[i].x}, {low[i].y, high[i].y}, other);
    }
  }

  /// Calls visit(n, the sums at first_p and the next P, those 16 further on).
  template <typename Visit>
  __device__ __forceinline__ void for_each(const Visit& visit) const {
#pragma unroll
    for (int m = 0; m < 2 * kFragments; ++m) {
      visit(8 * kSides * (m / 2) + first_n + lane_index() % 4 * 2 + m % 2,
            double2{sums[0][m / 2][m % 2], sums[0][m / 2][2 + m % 2]},
            double2{sums[1][m / 2][m % 2], sums[1][m / 2][2 + m % 2]});
    }
  }
};

/// k runs over nu's partners, and n over the orbitals.
template <typename Sums>
__global__ void __launch_bounds__(Sums::kWarps* kWarp, 1)
    half_transform_kernel(const __grid_constant__ HalfTransform task, int tiles) {
  using Stage = typename Sums::Stage;
  const int share = 8 * static_cast<int>(blocks_for(task.orbitals.count, 8 * tiles));
  const int first_orbital = static_cast<int>(blockIdx.x) % tiles * share;
  const int first_aux = static_cast<int>(blockIdx.x) / tiles * kAuxTile;
  const int orbitals = min(share, task.orbitals.count - first_orbital);
  const int width = task.width - first_aux;
  const PartnerList list = task.pattern.lists[blockIdx.y];
  const Partner* partners = task.pattern.partners + list.first;
  const int first_k = warp_index() * Sums::kRowsPerWarp;

  Partner next[Sums::kRowsPerWarp];
  const auto look_up = [&](int step) {
#pragma unroll
    for (int n = 0; n < Sums::kRowsPerWarp; ++n)
      next[n] = partners[min(step * kStepDepth + first_k + n, list.count - 1)];
  };
  const auto fetch = [&](int step, Stage& stage) {
#pragma unroll
    for (int n = 0; n < Sums::kRowsPerWarp; ++n) {
      const int k = first_k + n;
      if (step * kStepDepth + k >= list.count) {
        stage.clear(k);
        continue;
      }
      const int row = list.row_of(step * kStepDepth + k, next[n]);
      stage.copy_aux(k, task.tensor.data + row * task.tensor.row_stride + first_aux, width);
      const double* coefficients = &task.orbitals.columns(next[n].function, task.orbitals.first + first_orbital);
#pragma unroll
      for (int first = 0; first < Sums::kColumns; first += 2 * kWarp) {
        if (const int i = first + 2 * lane_index(); i < orbitals)
          __pipeline_memcpy_async(stage.other(k, i), coefficients + i, 16);
      }
    }
    look_up(step + 1);
  };
  look_up(0);
  Sums tile;
  const bool active = tile.first_p < width;
  run_pipeline<Stage>(static_cast<int>(blocks_for(list.count, kStepDepth)), fetch, [&](Stage& stage, int k) {
    if (active) tile.add(stage, k, orbitals);
  });
  double* out = task.out.data + blockIdx.y * task.out.row_stride + first_aux + tile.first_p;
  tile.for_each([&](int n, double2 left, double2 right) {
    if (!active || n >= orbitals) return;
    double* row = out + (first_orbital + n) * task.out.batch_stride;
    pair_at(row) = left;
    pair_at(row + 16) = right;
  });
}

using PairSums = Tile<1, kMostFragments>;

/// k runs over the orbitals, and n over nu's lower partners, whose rows are set, or its upper ones, whose rows are
/// added to. Its own shell is among both.
__global__ void __launch_bounds__(PairSums::kWarps* kWarp, 2)
    pair_transform_kernel(const __grid_constant__ PairTransform task, int tiles, bool upper) {
  using Stage = PairSums::Stage;
  const PartnerList list = task.pattern.lists[blockIdx.y];
  const int first_partner = (upper ? list.own : 0) + static_cast<int>(blockIdx.x) % tiles * PairSums::kColumns;
  const int count = (upper ? list.count : list.lower) - first_partner;
  if (count <= 0) return;
  const int first_aux = static_cast<int>(blockIdx.x) / tiles * kAuxTile;
  const int width = task.width - first_aux;
  const Partner* partners = task.pattern.partners + list.first + first_partner;
  const int functions[2] = {partners[min(lane_index(), count - 1)].function,
                            partners[min(lane_index() + kWarp, count - 1)].function};
  const double* in = task.in.data + blockIdx.y * task.in.row_stride + first_aux;
  const int first_k = warp_index() * PairSums::kRowsPerWarp;

  const auto fetch = [&](int step, Stage& stage) {
#pragma unroll
    for (int k = first_k; k < first_k + PairSums::kRowsPerWarp; ++k) {
      const int orbital = step * kStepDepth + k;
      if (orbital >= task.orbitals.count) {
        stage.clear(k);
        continue;
      }
      stage.copy_aux(k, in + orbital * task.in.batch_stride, width);
      const double* coefficients = &task.orbitals.rows(task.orbitals.first + orbital, 0);
#pragma unroll
      for (int n = 0; n < 2; ++n)
        __pipeline_memcpy_async(stage.other(k, lane_index() + n * kWarp), coefficients + functions[n], 8);
    }
  };
  PairSums tile;
  const bool active = tile.first_p < width;
  run_pipeline<Stage>(static_cast<int>(blocks_for(task.orbitals.count, kStepDepth)), fetch, [&](Stage& stage, int k) {
    if (active) tile.add(stage, k, count);
  });
  const double share = task.symmetric ? 1 : 0.5;
  const auto store = [&](double* address, double2 sum) {
    const double2 before = upper ? pair_at(address) : double2{0, 0};
    pair_at(address) = {before.x + share * sum.x, before.y + share * sum.y};
  };
  tile.for_each([&](int n, double2 left, double2 right) {
    if (!active || n >= count) return;
    double* row = task.tensor.data + list.row_of(first_partner + n, partners[n]) * task.tensor.row_stride + first_aux +
                  tile.first_p;
    store(row, left);
    store(row + 16, right);
  });
}

dim3 grid_of(const PairPattern& pattern, int width, unsigned tiles) {
  return {tiles * blocks_for(width, kAuxTile), static_cast<unsigned>(pattern.functions)};
}

/// The orbitals are cut into tiles of equal size.
template <int kSides, int kLeastFragments>
void launch_half_transform(Launcher& launcher, const HalfTransform& task) {
  const auto tiles = static_cast<int>(blocks_for(task.orbitals.count, 8 * kSides * kMostFragments));
  const auto fragments = static_cast<int>(blocks_for(task.orbitals.count, 8 * kSides * tiles));
  with_fixed<kLeastFragments, kMostFragments>(fragments, [&](auto fixed) {
    using Sums = Tile<kSides, decltype(fixed)::kMost>;
    launch_pipelined<typename Sums::Stage>(half_transform_kernel<Sums>, grid_of(task.pattern, task.width, tiles),
                                           Sums::kWarps, launcher, task, tiles);
  });
}

}  // namespace

void half_transform_on(Launcher& launcher, const HalfTransform& task) {
  if (task.orbitals.count <= 8 * kMostFragments) {
    launch_half_transform<1, 1>(launcher, task);
  } else {
    launch_half_transform<2, kMostFragments / 2 + 1>(launcher, task);
  }
}

void pair_transform_on(Launcher& launcher, const PairTransform& task) {
  const unsigned tiles = blocks_for(task.pattern.most_partners, PairSums::kColumns);
  for (const bool upper : {false, true}) {
    if (upper && task.symmetric) return;
    launch_pipelined<PairSums::Stage>(pair_transform_kernel, grid_of(task.pattern, task.width, tiles), PairSums::kWarps,
                                      launcher, task, static_cast<int>(tiles), upper);
  }
}

}  // namespace assay::kernels::dft::on_cuda
