// A chunk of a grid block's shells in shared memory, and the tables of their values. A pass computes in doubles, or
// where it need not be precise in floats.
#pragma once

#include <functional>

#include "kernels/cuda/dft/split_half.cuh"
#include "kernels/math/becke.hpp"
#include "kernels/math/orbitals.hpp"

namespace assay::kernels::dft::on_cuda {

template <typename Real>
struct alignas(16) StagedShell {
  Vector<Real> centre;  ///< From the block's atom.
  const PrimitiveOf<Real>* primitives;
  int primitive_count;
  int l;
  int row;
  int atom;
};

template <typename Real>
struct StagedChunk {
  std::array<StagedShell<Real>, kChunkFunctions> shells;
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
      shells[index] = {rounded_to<Real>(difference(shell.centre, grid.nuclei[block.atom])),
                       std::get<kIsFloat<Real>>(std::pair{shell.primitives, shell.rounded_primitives}),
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

  /// Calls visit(Fixed<l>, shell, its index, each r, each radial part) at this thread's points, for shells first, first
  /// + step, ...
  template <std::size_t kCount, typename Visit>
  __device__ __forceinline__ void for_each_shell(int first, int step, const std::array<Vector<Real>, kCount>& offsets,
                                                 const Visit& visit) const {
#pragma unroll 1
    for (int index = first; index < shell_count; index += step) {
      const StagedShell<Real>& shell = shells[index];
      std::array<Vector<Real>, kCount> r;
#pragma unroll
      for (std::size_t n = 0; n < kCount; ++n) r[n] = difference(offsets[n], shell.centre);
      const auto radials = radial_parts(shell.primitives, shell.primitive_count, r);
      with_fixed<0, kMaxOrbitalL>(shell.l, [&](auto l) { visit(l, shell, index, r, radials); });
    }
  }

  /// The same at one point.
  template <typename Visit>
  __device__ __forceinline__ void for_each_shell(int first, int step, const Vector<Real>& offset,
                                                 const Visit& visit) const {
    for_each_shell(first, step, std::array<Vector<Real>, 1>{offset},
                   [&](auto l, const auto& shell, int index, const auto& r, const auto& radials) {
                     visit(l, shell, index, r[0], radials[0]);
                   });
  }
};

/// A thread's values in a row, for one load or store.
template <typename Real, int kCount>
struct alignas(kCount * sizeof(Real)) Adjacent {
  Real values[kCount];

  static __device__ __forceinline__ Adjacent& at(Real* first) { return *reinterpret_cast<Adjacent*>(first); }
  static __device__ __forceinline__ Adjacent at(const Real* first) { return *reinterpret_cast<const Adjacent*>(first); }
};

/// A thread's points, from rows of x, y and z.
template <int kCount, typename Real, int kStride>
__device__ __forceinline__ std::array<Vector<Real>, kCount> vectors_at(const Real (*rows)[kStride], int column) {
  std::array<Vector<Real>, kCount> vectors;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const auto own = Adjacent<Real, kCount>::at(&rows[axis][column]);
#pragma unroll
    for (int n = 0; n < kCount; ++n) vectors[n][axis] = own.values[n];
  }
  return vectors;
}

/// Writes a shell's rows of a table of kColumns at a thread's points. at_point(n, out, stride) gives those of one.
template <int kL, int kColumns, int kCount, typename Real, int kStride, typename AtPoint>
__device__ __forceinline__ void store_rows(Real (*rows)[kStride], int column, const AtPoint& at_point) {
  Adjacent<Real, kCount> own[2 * kL + 1];
  Real values[(2 * kL + 1) * kCount];
#pragma unroll
  for (int n = 0; n < kCount; ++n) at_point(n, values + n, kCount);
#pragma unroll
  for (int m = 0; m <= 2 * kL; ++m) {
#pragma unroll
    for (int n = 0; n < kCount; ++n) own[m].values[n] = values[m * kCount + n];
    if constexpr (kIsFloat<Real>) {
      store_split<kColumns>(rows[m], column, own[m].values);
    } else {
      Adjacent<Real, kCount>::at(&rows[m][column]) = own[m];
    }
  }
}

inline constexpr float kHalfScale = 1024;

/// A table of halves holds the orbitals times this factor. Since sum w phi^2 = 1, they then suit the range of FP16.
template <typename Real>
__device__ __forceinline__ Real scale_at(const Grid& grid, std::int64_t point) {
  if constexpr (kIsFloat<Real>)
    return kHalfScale * sqrtf(fmaxf(fabsf(static_cast<float>(grid.weights[point])), 1e-24F));
  return 1;
}

/// The left factor of a product: the orbitals, or for tau their derivatives along an axis, times scale_at().
template <int kL, bool kTau, typename Real>
__device__ __forceinline__ void store_scaled(const Vector<Real>& r, const RadialOf<Real>& radial, int axis, Real scale,
                                             Real* out, int stride) {
  if constexpr (!kIsFloat<Real>) scale = 1;
  if constexpr (kTau) store_weighted<kL>(r, radial, along_axis(axis, scale), out, stride);
  if constexpr (!kTau) store_harmonics<kL, false>(r, scale * radial.value, r, out, stride);
}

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

/// The kernel for the density and its gradient, and the one for tau.
template <typename Task>
struct GridKernelPair {
  std::array<void (*)(const Task*), 2> kernels;
  int per_block;  ///< Thread blocks for each block of the grid.
  int threads;
  std::size_t shared_bytes;
};

/// Launches the first kernel over all chosen tasks, and the second over those that have tau.
template <typename Task, typename PassOf, typename Chosen>
void launch_grid_pass(Launcher& launcher, std::span<const Task> tasks, const PassOf& pass_of, const Chosen& chosen,
                      const GridKernelPair<Task>& pair) {
  for (const bool of_tau : {false, true}) {
    const auto blocks = [&](const Task& task) {
      const GridPass& pass = pass_of(task);
      return !chosen(pass) || (of_tau && pass.tau == nullptr) ? 0 : pair.per_block * pass.grid.block_count;
    };
    launcher.in_batches(tasks, blocks, [&](const Batch<Task>& batch) {
      auto* kernel = pair.kernels.at(of_tau ? 1 : 0);
      allow_shared_memory(kernel, pair.shared_bytes);
      kernel<<<batch.grid(batch.largest(blocks)), pair.threads, pair.shared_bytes, launcher.stream()>>>(
          batch.on_device);
      check_launch("a pass over the grid");
    });
  }
}

inline bool takes_floats(const GridPass& pass) { return !pass.precise && has_split_halves(); }
inline bool takes_doubles(const GridPass& pass) { return !takes_floats(pass); }

void evaluate_density_on(Launcher& launcher, std::span<const GridPass> tasks);
void add_potential_on(Launcher& launcher, std::span<const GridPass> tasks);
void add_orbital_gradient_on(Launcher& launcher, std::span<const GridGradient> tasks);

}  // namespace assay::kernels::dft::on_cuda
