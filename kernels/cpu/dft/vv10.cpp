#include "kernels/cpu/dft/vv10.hpp"

#include <atomic>

#include "kernels/cpu/dft/parallel.hpp"
#include "kernels/math/functionals/vv10.hpp"

#if defined(__x86_64__) && __GNUC__ >= 12
#define ASSAY_WIDE_VECTORS __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define ASSAY_WIDE_VECTORS
#endif

namespace assay::kernels::dft::on_cpu {
namespace {

using vv10::kTilePoints;
using Source = vv10::Source<double>;
using Sums = vv10::Sums<double>;

/// One tile's points and their sums, laid out for vector units.
struct alignas(64) Tile {
  using Column = std::array<double, kTilePoints + 8>;  // Padded, so that the columns fall into different cache sets.

  Column x, y, z, charge, omega, kappa;
  std::array<Column, 3> sums{};

  explicit Tile(const Source* sources) {
    for (int n = 0; n < kTilePoints; ++n) {
      const Source& source = sources[n];
      x[n] = source.position[0];
      y[n] = source.position[1];
      z[n] = source.position[2];
      charge[n] = source.charge;
      omega[n] = source.omega;
      kappa[n] = source.kappa;
    }
  }
};

constexpr int kLanes = 8;

/// Adds the pairs of one point with a tile to the tile's sums, and returns the point's.
template <typename Terms>
ASSAY_INLINE Sums meet(const Source point, Tile& tile) {
  std::array<std::array<double, kLanes>, 3> lanes{};
  for (int first = 0; first < kTilePoints; first += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const int n = first + lane;
      Sums own = {tile.sums[0][n], tile.sums[1][n], tile.sums[2][n]};
      Sums other = {lanes[0][lane], lanes[1][lane], lanes[2][lane]};
      Terms::add(Source{{tile.x[n], tile.y[n], tile.z[n]}, tile.charge[n], tile.omega[n], tile.kappa[n]}, point, own,
                 other);
      tile.sums[0][n] = own[0];
      tile.sums[1][n] = own[1];
      tile.sums[2][n] = own[2];
      lanes[0][lane] = other[0];
      lanes[1][lane] = other[1];
      lanes[2][lane] = other[2];
    }
  }
  Sums total{};
  for (int k = 0; k < 3; ++k) {
    for (const double part : lanes[k]) total[k] += part;
  }
  return total;
}

ASSAY_WIDE_VECTORS Sums meet(vv10::PotentialTerms /*terms*/, const Source& point, Tile& tile) {
  return meet<vv10::PotentialTerms>(point, tile);
}

ASSAY_WIDE_VECTORS Sums meet(vv10::MotionTerms /*terms*/, const Source& point, Tile& tile) {
  return meet<vv10::MotionTerms>(point, tile);
}

/// Each tile meets itself and the points after it.
template <typename Terms>
void sum_pairs(const Vv10Pass& task) {
  const vv10::Workspace space(task);
  const auto add = [&](std::int64_t place, const Sums& sums) {
    for (int k = 0; k < 3; ++k) {
      std::atomic_ref<std::int64_t>(space.sums(Terms::kFirstSum + k)[place])
          .fetch_add(std::llrint(sums[k] / vv10::kSumUnit), std::memory_order_relaxed);
    }
  };
  const int packed = space.block_starts()[task.grid.block_count];
  parallel_for(vv10::tile_count(task), 1, [&](std::int64_t index) {
    const std::int64_t first = index * kTilePoints;
    Tile tile(space.sources() + first);
    for (std::int64_t place = first; place < packed; ++place) {
      const Sums sums = meet(Terms{}, space.sources()[place], tile);
      if (place >= first + kTilePoints) add(place, sums);
    }
    for (int n = 0; n < kTilePoints; ++n) add(first + n, {tile.sums[0][n], tile.sums[1][n], tile.sums[2][n]});
  });
}

constexpr int kGrain = 1024;

void find_sums(const Vv10Parameters& parameters, const Vv10Pass& task) {
  const int blocks = task.grid.block_count;
  for (int block = 0; block < blocks; ++block) vv10::count_block(task, block);
  for (int block = 0; block <= blocks; ++block) vv10::find_block_start(task, block);
  parallel_for(vv10::Workspace(task).capacity, kGrain,
               [&](std::int64_t index) { vv10::pack_point<double>(parameters, task, index); });
  sum_pairs<vv10::PotentialTerms>(task);
  if (task.gradient != nullptr) {
    sum_pairs<vv10::MotionTerms>(task);
    for (int block = 0; block < blocks; ++block) vv10::add_motion(task, block);
  }
}

}  // namespace

void evaluate_vv10(const Vv10Parameters& parameters, const Vv10Pass& task) {
  if (!task.keeps_sums) find_sums(parameters, task);
  parallel_for(task.grid.point_count(), kGrain,
               [&](std::int64_t index) { vv10::finish_point(parameters, task, index); });
}

}  // namespace assay::kernels::dft::on_cpu
