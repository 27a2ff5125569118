// From sources to clouds. A thread keeps one cloud's potential in registers and runs through all sources of one l.
#pragma once

#include "kernels/cuda/dft/coulomb.cuh"
#include "kernels/math/exact_sum.hpp"

namespace assay::kernels::dft::on_cuda {

inline constexpr int kPotentialThreads = 64;

template <bool kPull, typename Order, typename L>
__global__ void __launch_bounds__(kPotentialThreads)
    cloud_potentials(const Interaction* __restrict__ tasks, const IntegralTables* __restrict__ tables, Order order,
                     L l) {
  const Interaction& task = tasks[blockIdx.y];
  const CloudClass members = task.clouds.classes[order.value()];
  const int count = members.count_at(task.level);
  const int first = static_cast<int>(blockIdx.x) * kPotentialThreads + warp_index() * kWarp;
  if (first >= count) return;
  const bool present = first + lane_index() < count;
  const int n = present ? first + lane_index() : first;
  Cloud cloud = read_cloud(task.clouds.clouds + members.first + n);
  cloud.width += task.interaction.extra_width;
  const SourceRun* groups = task.sources.groups;
  const Source* sources = task.sources.sources;
  const double* multipoles = task.multipoles_at(members.first + n);

  const auto series_order = [&] {
    if constexpr (kPull) {
      return order.plus_one();
    } else {
      return order;
    }
  }();
  constexpr int kMostTerms = monomials_up_to(decltype(series_order)::kMost);
  const int terms = monomials_up_to(series_order.value());
  double sums[kMostTerms] = {};
  const int last = task.sources.group_ranges[l.value() + 1];
#pragma unroll 1
  for (int group = task.sources.group_ranges[l.value()]; group < last; ++group) {
    const SourceRun run = groups[group];
    double series[kMostTerms];
    potential_series(*tables, series_order, l, cloud, run, sources, multipoles, series);
#pragma unroll
    for (int t = 0; t < terms; ++t) sums[t] += series[t];
    if constexpr (kPull) {
      const Point pull = cloud_gradient(order.value(), task.clouds.density + members.offset + n, members.count, series);
      const double sum = warp_sum_by_octet(present ? pull : Point{});
      if (octet_axis() >= 0)
        add_exact<Resolution::kGradient>(task.gradient[3 * run.atom + octet_axis()], -task.interaction.weight * sum);
    }
  }
  if (!present) return;
  double* potential = task.clouds.potential + members.offset + n;
#pragma unroll
  for (int t = 0; t < terms; ++t)
    atomicAdd(potential + std::int64_t{t} * members.count, task.interaction.weight * sums[t]);
}

/// The classes of one order add to the same potentials, so they share a stream, which fixes the order of the sums.
template <bool kPull>
void launch_potentials(Launcher& launcher, const IntegralTables* tables, std::span<const Interaction> tasks) {
  for_each_class(launcher, tasks, [&](const Batch<Interaction>& batch, auto order, auto l) {
    const std::int64_t clouds = batch.largest([&](const Interaction& task) { return task.cloud_count(order.value()); });
    cloud_potentials<kPull>
        <<<batch.grid(blocks_for(clouds, kPotentialThreads)), kPotentialThreads, 0, launcher.side(order.value())>>>(
            batch.on_device, tables, order, l);
  });
}

}  // namespace assay::kernels::dft::on_cuda
