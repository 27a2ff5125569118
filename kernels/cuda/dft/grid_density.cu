// The two grid passes that begin with D times orbital values: the density, and the gradient of the energy.
#include "kernels/cuda/dft/density_product.cuh"

namespace assay::kernels::dft::on_cuda {
namespace {

constexpr int kThreads = kDensityThreads;
constexpr int kStride = DensityProduct<double>::kStride;

/// With tau, the density takes four products either way: with the density matrix, or with the fewer occupied orbitals.
constexpr bool goes_by_orbitals(const GridPass& task, int chunk_count) {
  return task.tau != nullptr && task.orbital_count > 0 && task.orbital_count <= (chunk_count - 1) * kChunkFunctions;
}

constexpr int kOrbitalPoints = DensityProduct<double>::kColumns / 4;
constexpr int kOrbitalParts = kBlockPoints / kOrbitalPoints;

/// A thread block takes 16 points: the table holds their values beside their three derivatives.
__global__ void __launch_bounds__(kThreads, 2) orbital_density_kernel(const GridPass* __restrict__ tasks) {
  constexpr int kGroups = kThreads / kOrbitalPoints;
  const GridPass& task = tasks[blockIdx.y];
  const auto index = static_cast<int>(blockIdx.x / kOrbitalParts);
  if (index >= task.grid.block_count) return;
  const Chunk* chunks = task.grid.chunks_of(index);
  const int chunk_count = chunks->chunk_count;
  if (!goes_by_orbitals(task, chunk_count)) return;
  auto& storage = dynamic_shared<DensityStorage<double>>();
  const GridBlock block = task.grid.blocks[index];
  const auto thread = static_cast<int>(threadIdx.x);
  const int group = thread / kOrbitalPoints;
  const int column = thread % kOrbitalPoints;
  const Point offset = point_offset(block, static_cast<int>(blockIdx.x % kOrbitalParts) * kOrbitalPoints + column);
  const auto fill = [&](auto l, const StagedShell<double>& shell, int, const Point& r, const Radial& radial) {
    double* out = &storage.table[shell.row][column];
    store_values<decltype(l)::kMost>(r, radial, out, kStride);
#pragma unroll
    for (int axis = 0; axis < 3; ++axis)
      store_weighted<decltype(l)::kMost>(r, radial, along_axis(axis, 1.0), out + (1 + axis) * kOrbitalPoints, kStride);
  };

  __shared__ double sums[5][kThreads];  // The density, its gradient and tau.
  for (auto& component : sums) component[thread] = 0;
  for (int first = 0; first < task.orbital_count; first += kChunkFunctions) {
    const int count = min(kChunkFunctions, task.orbital_count - first);
    if (thread < kChunkFunctions) storage.rows.functions[thread] = first + min(thread, count - 1);
    if (thread == 0) storage.rows.function_count = count;
    DensityProduct<double> product;
    for (int chunk = 0; chunk < chunk_count; ++chunk) {
      if (thread < kChunkFunctions) storage.columns.load(task.grid, block, chunks[chunk], thread);
      __syncthreads();
      storage.columns.for_each_shell(group, kGroups, offset, fill);
      DensityProduct<double>::clear_padding(storage.table, storage.columns.function_count);
      __syncthreads();
      product.add(task.orbitals, storage.rows, storage.columns, storage.table);
      __syncthreads();
    }
    product.store(storage.rows, storage.table);
    __syncthreads();
    for (int orbital = group; orbital < count; orbital += kGroups) {
      const double* values = &storage.table[orbital][column];
      sums[0][thread] += values[0] * values[0];
      for (int n = 1; n <= 3; ++n) {
        const double slope = values[n * kOrbitalPoints];
        sums[n][thread] += 2 * values[0] * slope;
        sums[4][thread] += slope * slope / 2;
      }
    }
  }
  __syncthreads();
  if (group >= 5) return;
  double total = 0;
  for (int n = 0; n < kGroups; ++n) total += sums[group][n * kOrbitalPoints + column];
  const std::int64_t at = std::int64_t{blockIdx.x} * kOrbitalPoints + column;
  if (group == 0) task.fields[at].scalar = total;
  if (group > 0) (group == 4 ? task.tau[at] : task.fields[at].vector[group - 1]) = total;
}

/// Adds the table's rows times their orbitals, and the gradient of that, for one group's share of the shells.
template <typename Real, std::size_t kCount>
__device__ __forceinline__ void contract_rows(const DensityStorage<Real>& storage, int group, int groups, int column,
                                              const std::array<Vector<Real>, kCount>& offsets,
                                              FieldOf<Real> (&sums)[kCount]) {
  storage.rows.for_each_shell(group, groups, offsets,
                              [&](auto l, const auto& shell, int, const auto& r, const auto& radials) {
                                constexpr int kL = decltype(l)::kMost;
                                Real products[kCount][2 * kL + 1];
#pragma unroll
                                for (int m = 0; m <= 2 * kL; ++m) {
                                  const auto own = Adjacent<Real, kCount>::at(&storage.table[shell.row + m][column]);
#pragma unroll
                                  for (std::size_t n = 0; n < kCount; ++n) products[n][m] = own.values[n];
                                }
#pragma unroll
                                for (std::size_t n = 0; n < kCount; ++n)
                                  add_contracted<kL>(r[n], radials[n], products[n], 1, sums[n]);
                              });
}

/// A thread block takes a table's points, and a thread kCount of them for a share of the shells.
template <bool kTau, typename Real>
__global__ void __launch_bounds__(kThreads, 2) density_kernel(const GridPass* __restrict__ tasks) {
  constexpr int kCount = 2;
  constexpr int kColumns = DensityProduct<Real>::kColumns;
  constexpr int kGroups = kThreads * kCount / kColumns;
  const GridPass& task = tasks[blockIdx.y];
  const std::int64_t first = std::int64_t{blockIdx.x} * kColumns;
  const auto index = static_cast<int>(first / kBlockPoints);
  if (index >= task.grid.block_count) return;
  auto& storage = dynamic_shared<DensityStorage<Real>>();
  const GridBlock block = task.grid.blocks[index];
  const Chunk* chunks = task.grid.chunks_of(index);
  const int chunk_count = chunks->chunk_count;
  if (goes_by_orbitals(task, chunk_count)) return;
  prefetch_later_block(task.grid, index, nullptr);
  const auto thread = static_cast<int>(threadIdx.x);
  const int group = warp_index() / (kDensityWarps / kGroups);
  const int column = thread * kCount % kColumns;

  __shared__ __align__(16) Real points[4][kColumns];  // The offsets and scale_at().
  if (const int n = thread - (kThreads - kColumns); n >= 0) {
    const auto offset = rounded_to<Real>(point_offset(block, static_cast<int>(first % kBlockPoints) + n));
    for (int axis = 0; axis < 3; ++axis) points[axis][n] = offset[axis];
    points[3][n] = scale_at<Real>(task.grid, first + n);
  }

  // Item 4 n + c is component c of the field at point n.
  constexpr int kItems = 4 * kColumns / kThreads;
  Real totals[kItems] = {};
  constexpr int kAxes = kTau ? 3 : 1;
  for (int round = 0; round < chunk_count * kAxes; ++round) {
    const int axis = round % kAxes;
    multiply_chunk(
        task, block, chunks, chunk_count, round / kAxes, axis > 0, storage, [&](const StagedChunk<Real>& chunk) {
          const auto scales = Adjacent<Real, kCount>::at(&points[3][column]);
          chunk.for_each_shell(group, kGroups, vectors_at<kCount>(points, column),
                               [&](auto l, const auto& shell, int, const auto& r, const auto& radials) {
                                 constexpr int kL = decltype(l)::kMost;
                                 store_rows<kL, kColumns, kCount>(
                                     storage.table + shell.row, column, [&](int n, Real* out, int stride) {
                                       store_scaled<kL, kTau>(r[n], radials[n], axis, scales.values[n], out, stride);
                                     });
                               });
        });
    FieldOf<Real> sums[kCount] = {};
    contract_rows(storage, group, kGroups, column, vectors_at<kCount>(points, column), sums);
    __syncthreads();
#pragma unroll
    for (int n = 0; n < kCount; ++n) {
      const auto shares = storage.table + 4 * group;
      shares[0][column + n] = kTau ? dot(sums[n].vector, along_axis<Real>(axis, 0.5).vector) : sums[n].scalar;
      for (int c = 0; !kTau && c < 3; ++c) shares[1 + c][column + n] = 2 * sums[n].vector[c];
    }
    __syncthreads();
#pragma unroll
    for (int n = 0; n < kItems * kGroups; ++n)
      totals[n / kGroups] += storage.table[n % kGroups * 4 + thread % 4][(n / kGroups * kThreads + thread) / 4];
  }
  if (chunk_count == 0) __syncthreads();
#pragma unroll
  for (int n = 0; n < kItems; ++n) {
    const int point = (n * kThreads + thread) / 4;
    const double total = kIsFloat<Real> ? totals[n] / points[3][point] : totals[n];
    if (thread % 4 == 0) (kTau ? task.tau[first + point] : task.fields[first + point].scalar) = total;
    if (thread % 4 != 0 && !kTau) task.fields[first + point].vector[thread % 4 - 1] = total;
  }
}

template <typename Real>
constexpr GridKernelPair<GridPass> kDensityKernels = {{density_kernel<false, Real>, density_kernel<true, Real>},
                                                      kBlockPoints / DensityProduct<Real>::kColumns,
                                                      kThreads,
                                                      sizeof(DensityStorage<Real>)};

/// The points that one lane has in a table of the gradient kernel, with their fields. A table has two halves.
template <bool kTau, typename Real>
struct LanePoints {
  static constexpr int kColumns = DensityProduct<Real>::kColumns;
  static constexpr int kHalf = kColumns / 2;
  static constexpr int kCount = kHalf / kWarp;  ///< Adjacent points in a half.
  static constexpr int kParts = kTau ? 2 : 1;   ///< Halves with points of their own.
  static constexpr int kRounds = (kTau ? 3 : 1) * kBlockPoints / (kParts * kHalf);

  /// In floats, the orbitals are multiplied by `scales` and the weighted ones by `factors`, to suit the range of FP16.
  struct Part {
    std::array<Vector<Real>, kCount> offsets;
    std::array<FieldOf<Real>, kCount> fields;  ///< Times their factors.
    std::array<Real, kCount> scales;
    std::array<Real, kCount> factors;
  };

  const GridPass& pass;
  const GridBlock& block;
  std::int64_t first;
  int round;

  [[nodiscard]] __device__ __forceinline__ Part load(int part) const {
    Part own;
#pragma unroll
    for (int n = 0; n < kCount; ++n) {
      const int point = ((kTau ? round / 3 : round) * kParts + part) * kHalf + lane_index() * kCount + n;
      const Field field =
          kTau ? along_axis(round % 3, __ldg(pass.tau + first + point) / 2) : read_field(pass.fields + first + point);
      own.offsets[n] = rounded_to<Real>(point_offset(block, point));
      own.scales[n] = scale_at<Real>(pass.grid, first + point);
      own.factors[n] = kIsFloat<Real> ? kHalfScale * kHalfScale / own.scales[n] : 1;
      own.fields[n] = {static_cast<Real>(field.scalar) * own.factors[n], rounded_to<Real>(field.vector)};
      for (Real& value : own.fields[n].vector) value *= own.factors[n];
    }
    return own;
  }

  __device__ __forceinline__ void fill(const StagedChunk<Real>& chunk,
                                       typename DensityProduct<Real>::Table& table) const {
#pragma unroll 1
    for (int part = 0; part < kParts; ++part) {
      const Part own = load(part);
      const int column = part * kHalf + lane_index() * kCount;
      chunk.for_each_shell(
          warp_index(), kDensityWarps, own.offsets,
          [&](auto l, const auto& shell, int, const auto& r, const auto& radials) {
            constexpr int kL = decltype(l)::kMost;
            store_rows<kL, kColumns, kCount>(table + shell.row, column, [&](int n, Real* out, int stride) {
              store_scaled<kL, kTau>(r[n], radials[n], round % 3, own.scales[n], out, stride);
            });
            if constexpr (!kTau) {
              store_rows<kL, kColumns, kCount>(table + shell.row, column + kHalf, [&](int n, Real* out, int stride) {
                store_weighted<kL>(r[n], radials[n], own.fields[n], out, stride);
              });
            }
          });
    }
  }

  /// Each of the sums belongs to one lane.
  __device__ __forceinline__ void add_shells(const DensityStorage<Real>& storage,
                                             double (&sums)[kChunkFunctions][3]) const {
#pragma unroll 1
    for (int part = 0; part < kParts; ++part) {
      Part own = load(part);
#pragma unroll
      for (int n = 0; n < kCount; ++n) {
        for (Real& value : own.fields[n].vector) value /= own.scales[n];
        own.factors[n] = 1 / own.factors[n];
      }
      storage.rows.for_each_shell(
          warp_index(), kDensityWarps, own.offsets,
          [&](auto l, const auto& shell, int index, const auto& r, const auto& radials) {
            Vector<Real> total = {kEmptySum, kEmptySum, kEmptySum};
#pragma unroll
            for (int n = 0; n < kCount; ++n) {
              const Real* x = &storage.table[shell.row][part * kHalf + lane_index() * kCount + n];
              const Vector<Real> of_point = shell_gradient<decltype(l)::kMost>(
                  r[n], radials[n], own.fields[n].vector, x, kTau ? nullptr : x + kHalf, DensityProduct<Real>::kStride);
              for (int axis = 0; axis < 3; ++axis) total[axis] += own.factors[n] * of_point[axis];
            }
            const double sum = warp_sum_by_octet(total);
            if (octet_axis() >= 0)
              sums[index][octet_axis()] = round == 0 && part == 0 ? sum : sums[index][octet_axis()] + sum;
          });
    }
  }
};

/// The second derivatives of the core's orbitals cancel over a sphere, which takes doubles.
__device__ __forceinline__ bool is_near_its_nucleus(const GridBlock& block) {
  constexpr double kRadiusBohr = 0.5;
  const Point offset = point_offset(block, static_cast<int>(threadIdx.x % kBlockPoints));
  return __syncthreads_or(static_cast<int>(dot(offset, offset) < kRadiusBohr * kRadiusBohr)) != 0;
}

/// A thread block takes a block's points half a table at a time: the table holds their values beside their weighted
/// values. For tau, both halves hold derivatives along one axis.
template <bool kTau, typename Real>
__global__ void __launch_bounds__(kThreads, 2) gradient_kernel(const GridGradient* __restrict__ tasks) {
  const GridGradient& task = tasks[blockIdx.y];
  const GridPass& pass = task.pass;
  const auto index = static_cast<int>(blockIdx.x);
  if (index >= pass.grid.block_count) return;
  auto& storage = dynamic_shared<DensityStorage<Real>>();
  const GridBlock block = pass.grid.blocks[index];
  if (!pass.precise && is_near_its_nucleus(block) == kIsFloat<Real>) return;
  const Chunk* chunks = pass.grid.chunks_of(index);
  const int chunk_count = chunks->chunk_count;
  prefetch_later_block(pass.grid, index, pass.fields);

  __shared__ double sums[kChunkFunctions][3];  // By shell.
  for (int own = 0; own < chunk_count; ++own) {
#pragma unroll 1
    for (int round = 0; round < LanePoints<kTau, Real>::kRounds; ++round) {
      const LanePoints<kTau, Real> points = {pass, block, std::int64_t{index} * kBlockPoints, round};
      multiply_chunk(pass, block, chunks, chunk_count, own, round > 0, storage,
                     [&](const StagedChunk<Real>& chunk) { points.fill(chunk, storage.table); });
      points.add_shells(storage, sums);
    }
    __syncthreads();
    // The first shell of each atom collects that atom's share.
    const StagedChunk<Real>& rows = storage.rows;
    for (int item = static_cast<int>(threadIdx.x); item < 3 * rows.shell_count; item += kThreads) {
      const int atom = rows.shells[item / 3].atom;
      if (item >= 3 && rows.shells[item / 3 - 1].atom == atom) continue;
      double sum = 0;
      for (int n = item / 3; n < rows.shell_count && rows.shells[n].atom == atom; ++n) sum += sums[n][item % 3];
      add_exact<Resolution::kGradient>(task.gradient[3 * atom + item % 3], sum);
      if (task.points_move) add_exact<Resolution::kGradient>(task.gradient[3 * block.atom + item % 3], -sum);
    }
  }
}

template <typename Real>
constexpr GridKernelPair<GridGradient> kGradientKernels = {
    {gradient_kernel<false, Real>, gradient_kernel<true, Real>}, 1, kThreads, sizeof(DensityStorage<Real>)};

}  // namespace

void evaluate_density_on(Launcher& launcher, std::span<const GridPass> tasks) {
  launch_grid_pass(launcher, tasks, std::identity(), takes_doubles, kDensityKernels<double>);
  launch_grid_pass(launcher, tasks, std::identity(), takes_floats, kDensityKernels<float>);
  const auto blocks = [](const GridPass& task) {
    return goes_by_orbitals(task, task.grid.chunk_stride) ? kOrbitalParts * task.grid.block_count : 0;
  };
  launcher.in_batches(tasks, blocks, [&](const Batch<GridPass>& batch) {
    allow_shared_memory(orbital_density_kernel, sizeof(DensityStorage<double>));
    orbital_density_kernel<<<batch.grid(batch.largest(blocks)), kThreads, sizeof(DensityStorage<double>),
                             launcher.stream()>>>(batch.on_device);
    check_launch("orbital_density_kernel");
  });
}

void add_orbital_gradient_on(Launcher& launcher, std::span<const GridGradient> tasks) {
  std::vector<GridGradient> all(tasks.begin(), tasks.end());
  for (GridGradient& task : all) task.pass.precise = takes_doubles(task.pass);
  tasks = all;
  const auto pass_of = std::mem_fn(&GridGradient::pass);
  launch_grid_pass(launcher, tasks, pass_of, [](const GridPass&) { return true; }, kGradientKernels<double>);
  launch_grid_pass(launcher, tasks, pass_of, takes_floats, kGradientKernels<float>);
}

}  // namespace assay::kernels::dft::on_cuda
