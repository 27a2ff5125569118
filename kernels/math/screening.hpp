// Which primitives matter on a block of the grid. Single precision is enough for the estimates.
//
// With m the largest orbital value at a point, the potential there is of the order m^(2/3), so leaving out a primitive
// phi changes a matrix element by about the sum over the block of |w| m^(5/3) |phi|.
#pragma once

#include <cmath>

#include "kernels/api/dft_grid.hpp"
#include "kernels/math/becke.hpp"

namespace assay::kernels::dft {

struct alignas(16) ScreeningPoint {
  Vector<float> offset;
  float importance;  ///< |w| m^(5/3)
};

/// The points are kept in the scratch fields.
ASSAY_INLINE ScreeningPoint* screening_points(const GridSetup& task) {
  static_assert(sizeof(ScreeningPoint) <= sizeof(Field));
  return reinterpret_cast<ScreeningPoint*>(task.fields);
}

/// r^l, which bounds the solid harmonics.
ASSAY_INLINE float angular_bound(int l, float r2) {
#ifdef __CUDA_ARCH__
  const float r = r2 * rsqrtf(r2 + 1e-30F);
#else
  const float r = std::sqrt(r2);
#endif
  return ((l & 1) != 0 ? r : 1) * (l >= 2 ? r2 : 1) * (l >= 4 ? r2 : 1);
}

ASSAY_INLINE float squared_distance(const Vector<float>& a, const Vector<float>& b) {
  const Vector<float> r = difference(a, b);
  return dot(r, r);
}

/// m at a point of `atom`. Only atoms that are little farther than the nearest can have the largest orbital.
ASSAY_INLINE float largest_orbital(const Grid& grid, int atom, const Vector<float>& offset) {
  constexpr float kMarginBohr = 2;
  const auto squared_distance_to = [&](int other) {
    return squared_distance(offset, rounded_to<float>(difference(grid.nuclei[other], grid.nuclei[atom])));
  };
  float nearest = INFINITY;
  for (int other = 0; other < grid.atom_count; ++other) nearest = std::fmin(nearest, squared_distance_to(other));
  const float reach = std::sqrt(nearest) + kMarginBohr;
  float largest = 0;
  for (int other = 0; other < grid.atom_count; ++other) {
    const float r2 = squared_distance_to(other);
    if (r2 > reach * reach) continue;
    for (int n = grid.first_shells[other]; n < grid.first_shells[other + 1]; ++n) {
      const Shell& shell = grid.shells[n];
      float radial = 0;
      for (int k = 0; k < shell.primitive_count; ++k) {
        const auto [exponent, coefficient] = read_only(shell.rounded_primitives + k);
        if (exponent * r2 > 40) break;
        radial += coefficient * gaussian(exponent, r2);
      }
      if (radial != 0) largest = std::fmax(largest, std::fabs(radial) * angular_bound(shell.l, r2));
    }
  }
  return largest;
}

/// Sets a point's weight and its importance.
ASSAY_INLINE void weigh_point(const GridSetup& task, std::int64_t index) {
  const Grid& grid = task.grid;
  const GridBlock block = grid.blocks[index / kBlockPoints];
  ScreeningPoint point = {rounded_to<float>(point_offset(block, static_cast<int>(index % kBlockPoints))), 0};
  const float largest = largest_orbital(grid, block.atom, point.offset);
  // A point holds about |w| m^2 electrons, and 1e4 points belong to an atom.
  const double electrons = std::fabs(block.points->weights[index % kBlockPoints]) * largest * largest;
  const double threshold = task.tight.threshold;
  const double weight = partitioned_weight(grid, index, threshold / std::fmax(1e4 * electrons, 1e6 * threshold));
  grid.weights[index] = weight;
  const float cube_root = std::cbrt(largest);
  point.importance = static_cast<float>(std::fabs(weight)) * largest * cube_root * cube_root;
  screening_points(task)[index] = point;
}

/// Counts a shell's primitives up to the last that matters on a block; `index` runs over blocks, then shells.
ASSAY_INLINE void count_kept_primitives(const GridSetup& task, std::int64_t index) {
  const Grid& grid = task.grid;
  const std::int64_t block = index / grid.shell_count;
  const Shell& shell = grid.shells[index % grid.shell_count];
  const auto centre = rounded_to<float>(difference(shell.centre, grid.nuclei[grid.blocks[block].atom]));
  const ScreeningPoint* points = screening_points(task) + block * kBlockPoints;

  int kept = 0;
  int kept_loosely = 0;
  for (; kept < shell.primitive_count; ++kept) {
    // Tighter primitives are smaller at equal coefficients, so the largest one left decides for them all.
    double coefficient = 0;
    for (int k = kept; k < shell.primitive_count; ++k) {
      coefficient = std::fmax(coefficient, std::fabs(shell.primitives[k].coefficient));
    }
    const float exponent = shell.rounded_primitives[kept].exponent;
    float sum = 0;
    for (int n = 0; n < kBlockPoints; ++n) {
      const ScreeningPoint point = points[n];
      const float r2 = squared_distance(point.offset, centre);
      sum += point.importance * angular_bound(shell.l, r2) * gaussian(exponent, r2);
    }
    if (coefficient * sum < task.tight.threshold) break;
    if (coefficient * sum >= task.loose.threshold) kept_loosely = kept + 1;
  }
  task.tight.kept_primitives[index] = static_cast<std::uint8_t>(kept);
  if (task.loose.chunks != nullptr) task.loose.kept_primitives[index] = static_cast<std::uint8_t>(kept_loosely);
}

constexpr int packing_count(const GridSetup& task) {
  return (task.loose.chunks == nullptr ? 1 : 2) * task.grid.block_count;
}

/// Packs the shells that a block keeps into its chunks, which must be zero before. `index` runs over the screenings,
/// then the blocks.
ASSAY_INLINE void pack_chunks(const GridSetup& task, int index) {
  const Screening& screening = index < task.grid.block_count ? task.tight : task.loose;
  const Grid grid = task.grid.with(screening.chunks);
  const int block = index % grid.block_count;
  const std::uint8_t* kept = screening.kept_primitives + std::int64_t{block} * grid.shell_count;
  Chunk* chunk = grid.chunks_of(block);
  int shells = 0;
  int functions = 0;
  for (int n = 0; n < grid.shell_count; ++n) {
    if (kept[n] == 0) continue;
    const int size = 2 * grid.shells[n].l + 1;
    const int first = grid.shells[n].first_function;
    if (functions + size > kChunkFunctions) {
      chunk->shell_count = shells;
      chunk->function_count = functions;
      ++chunk;
      shells = functions = 0;
    }
    chunk->shells[shells++] = {static_cast<std::uint16_t>(n), kept[n], static_cast<std::uint8_t>(functions)};
    for (int m = 0; m < size; ++m) chunk->functions[functions++] = static_cast<std::uint16_t>(first + m);
  }
  chunk->shell_count = shells;
  chunk->function_count = functions;
  grid.chunks_of(block)->chunk_count = shells == 0 ? 0 : static_cast<int>(chunk - grid.chunks_of(block)) + 1;
}

}  // namespace assay::kernels::dft
