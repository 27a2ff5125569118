// The two passes between clouds and sources. Each class (the clouds' order, the sources' l) has its own kernel.
#pragma once

#include "kernels/cuda/dft/primitives.cuh"
#include "kernels/math/multipole.hpp"

namespace assay::kernels::dft::on_cuda {

/// The highest orders come last in the lists and take longest, so they are started first.
__device__ __forceinline__ int from_the_end(const PairSet& pairs, std::int64_t index) {
  return pairs.clouds.count - 1 - static_cast<int>(index);
}

__device__ __forceinline__ Cloud read_cloud(const Cloud* cloud) {
  const double2 xy = __ldg(reinterpret_cast<const double2*>(cloud));
  const double2 rest = __ldg(reinterpret_cast<const double2*>(cloud) + 1);
  return {{xy.x, xy.y, rest.x}, rest.y};
}

/// Calls launch(order, l): with Fixed values for the classes of f orbitals and g sources, and with UpTo values, which
/// compile once and run from local memory, for the rest.
template <typename Launch>
void with_class(int order, int l, const Launch& launch) {
  if (order <= 6 && l <= 4) {
    with_fixed<0, 6>(
        order, [&](auto fixed_order) { with_fixed<0, 4>(l, [&](auto fixed_l) { launch(fixed_order, fixed_l); }); });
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

void add_three_centre_on(Launcher& launcher, const IntegralTables* tables, const ThreeCentre& task);

}  // namespace assay::kernels::dft::on_cuda
