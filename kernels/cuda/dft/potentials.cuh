// From auxiliary primitives to Hermite Gaussians. A thread keeps one Hermite Gaussian's potential in registers and runs
// through all auxiliary primitives of one l.
#pragma once

#include <map>

#include "kernels/cuda/dft/coulomb.cuh"
#include "kernels/math/exact_sum.hpp"

namespace assay::kernels::dft::on_cuda {

inline constexpr int kPotentialThreads = 64;
inline constexpr int kPotentialParts = 8;
constexpr bool has_many_groups(const Interaction& task) { return task.group_count(0) > 384; }

/// Several warps share the same Hermite Gaussians where there are as many groups as a solvent's cavity has, and where a
/// task with rows, which has the GPU to itself, has too few to fill it.
inline dim3 potential_threads(const Interaction& task, int order) {
  constexpr int kEnoughThreads = 1 << 14;
  if (has_many_groups(task)) return {kWarp, kPotentialParts};
  const int parts = task.rows == nullptr ? 1 : std::min(kEnoughThreads / task.gaussian_count(order), kPotentialParts);
  return parts > 1 ? dim3(kWarp, parts) : dim3(kPotentialThreads);
}

template <bool kGradient, typename Real, typename Order, typename L>
__global__ void __launch_bounds__(kPotentialParts* kWarp)
    gaussian_potentials(const Interaction* __restrict__ tasks, const IntegralTables* __restrict__ tables, Order order,
                        L l) {
  const Interaction& task = tasks[blockIdx.y];
  const HermiteClass members = task.gaussians.classes[order.value()];
  const int count = members.count_at(task.level);
  const int first = static_cast<int>(blockIdx.x * blockDim.x) + warp_index() * kWarp;
  if (first >= count) return;
  const bool present = first + lane_index() < count;
  const int n = present ? first + lane_index() : first;
  HermiteGaussian gaussian = read_gaussian(task.gaussians.gaussians + members.first + n);
  gaussian.width += task.interaction.extra_width;
  const AuxRun* groups = task.aux.groups;
  const AuxPrimitive* primitives = task.aux.primitives;
  const auto* multipoles =
      reinterpret_cast<const std::conditional_t<kGradient, double, Real>*>(task.multipoles_at(members.first + n));

  const auto series_order = [&] {
    if constexpr (kGradient) {
      return order.plus_one();
    } else {
      return order;
    }
  }();
  constexpr int kMostTerms = monomials_up_to(decltype(series_order)::kMost);
  const int terms = monomials_up_to(series_order.value());
  Real sums[kMostTerms] = {};
  const int last = task.aux.group_ranges[l.value() + 1];
  const auto parts = static_cast<int>(blockDim.y);
  const int part = __shfl_sync(~0U, static_cast<int>(threadIdx.y), 0);
#pragma unroll 1
  for (int group = task.aux.group_ranges[l.value()] + part; group < last; group += parts) {
    const AuxRun run = groups[group];
    Real series[kMostTerms];
    potential_series(*tables, series_order, l, gaussian, run, primitives, multipoles, series);
#pragma unroll
    for (int t = 0; t < terms; ++t) sums[t] += series[t];
    if constexpr (kGradient) {
      const Point gradient =
          gaussian_gradient(order.value(), task.gaussians.density + members.offset + n, members.count, series);
      const double sum = warp_sum_by_octet(present ? gradient : Point{});
      if (octet_axis() >= 0)
        add_exact<Resolution::kGradient>(task.gradient[3 * run.atom + octet_axis()], -task.interaction.weight * sum);
    }
  }
  double* potential = task.gaussians.potential + members.offset + n;
#pragma unroll 1
  for (int turn = 0; turn < parts; ++turn) {
    if (turn > 0) __syncthreads();
    if (turn != part || !present) continue;
#pragma unroll
    for (int t = 0; t < terms; ++t)
      atomicAdd(potential + std::int64_t{t} * members.count, task.interaction.weight * sums[t]);
  }
}

/// The classes of one order add to the same potentials, so they share a stream, which fixes the order of the sums.
template <bool kGradient, typename Real>
void launch_potentials(Launcher& launcher, const IntegralTables* tables, std::span<const Interaction> tasks) {
  std::map<std::pair<bool, int>, std::vector<Interaction>> kinds;
  for (const Interaction& task : tasks) kinds[{has_many_groups(task), task.first_float_order}].push_back(task);
  for (const auto& [kind, alike] : kinds) {
    for_each_class<Real>(
        launcher, alike, [&]<typename Order, typename L>(const Batch<Interaction>& batch, Order order, L l) {
          auto* kernel = gaussian_potentials<kGradient, Real, Order, L>;
          if constexpr (kGradient && (Order::kMost >= 3 || L::kMost == 0) && Order::kMost < kMaxHermiteOrder) {
            if (order.value() >= batch.tasks.front().first_float_order)
              kernel = gaussian_potentials<true, float, Order, L>;
          }
          const dim3 threads = potential_threads(batch.tasks.front(), order.value());
          const std::int64_t gaussians =
              batch.largest([&](const Interaction& task) { return task.gaussian_count(order.value()); });
          kernel<<<batch.grid(blocks_for(gaussians, threads.x)), threads, 0, launcher.side(order.value())>>>(
              batch.on_device, tables, order, l);
        });
  }
}

template <typename Real>
void add_potentials_on(Launcher& launcher, const IntegralTables* tables, std::span<const Interaction> tasks) {
  launch_potentials<false, Real>(launcher, tables, tasks);
}

}  // namespace assay::kernels::dft::on_cuda
