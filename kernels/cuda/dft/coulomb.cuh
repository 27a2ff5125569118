// The two passes between clouds and sources. Each class (the clouds' order, the sources' l) has its own kernel.
#pragma once

#include "kernels/cuda/dft/primitives.cuh"
#include "kernels/math/multipole.hpp"

namespace assay::kernels::dft::on_cuda {

struct Interaction {
  CloudSet clouds;
  SourceSet sources;
  Level level;
  double* gradient = nullptr;

  [[nodiscard]] constexpr int cloud_count(int order) const { return clouds.classes[order].count_at(level); }
  [[nodiscard]] constexpr int group_count(int l) const { return sources.group_ranges[l + 1] - sources.group_ranges[l]; }
  [[nodiscard]] constexpr int bundle_count(int l) const {
    return sources.bundle_ranges[l + 1] - sources.bundle_ranges[l];
  }
};

__device__ __forceinline__ Cloud read_cloud(const Cloud* cloud) {
  const double2 xy = __ldg(reinterpret_cast<const double2*>(cloud));
  const double2 rest = __ldg(reinterpret_cast<const double2*>(cloud) + 1);
  return {{xy.x, xy.y, rest.x}, rest.y};
}

/// Calls launch(order, l): with Fixed values for the classes of d orbitals and g sources,
/// and with UpTo values, which compile once and run from local memory, for the rest.
template <typename Launch>
void with_class(int order, int l, const Launch& launch) {
  if (order <= 4 && l <= 4) {
    with_fixed<0, 4>(
        order, [&](auto fixed_order) { with_fixed<0, 4>(l, [&](auto fixed_l) { launch(fixed_order, fixed_l); }); });
  } else if (order <= 6 && l <= 4) {
    launch(UpTo<6>{order}, UpTo<4>{l});
  } else {
    launch(UpTo<kMaxCloudOrder>{order}, UpTo<kMaxAuxiliaryL>{l});
  }
}

/// Calls launch(batch, order, l) for every class that occurs, the slowest threads first, between fork() and join().
template <typename Launch>
void for_each_class(Launcher& launcher, std::span<const Interaction> tasks, const Launch& launch) {
  launcher.in_batches(
      tasks, [](const Interaction& task) { return task.clouds.count; },
      [&](const Batch<Interaction>& batch) {
        launcher.fork();
        for (int l = kMaxAuxiliaryL; l >= 0; --l) {
          if (batch.largest([&](const Interaction& task) { return task.group_count(l); }) == 0) continue;
          for (int order = kMaxCloudOrder; order >= 0; --order) {
            if (batch.largest([&](const Interaction& task) { return task.cloud_count(order); }) == 0) continue;
            with_class(order, l, [&](auto class_order, auto class_l) { launch(batch, class_order, class_l); });
          }
        }
        check_launch("a Coulomb kernel");
        launcher.join();
      });
}

/// Adds the clouds' density to the sources' moments.
void add_moments_on(Launcher& launcher, const IntegralTables* tables, std::span<const Interaction> tasks);

/// Adds the sources' multipoles to the clouds' potential.
void add_potentials_on(Launcher& launcher, const IntegralTables* tables, std::span<const Interaction> tasks);

/// The same to one order more, and adds the clouds' pull on the sources to the gradient.
void add_potentials_and_pull_on(Launcher& launcher, const IntegralTables* tables, std::span<const Interaction> tasks);

}  // namespace assay::kernels::dft::on_cuda
