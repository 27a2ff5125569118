// The two passes between Hermite Gaussians and auxiliary primitives. Each class (the Hermite Gaussians' order, the
// auxiliary primitives' l) has its own kernel.
#pragma once

#include "kernels/cuda/dft/primitives.cuh"
#include "kernels/math/multipole.hpp"

namespace assay::kernels::dft::on_cuda {

__device__ __forceinline__ HermiteGaussian read_gaussian(const HermiteGaussian* gaussian) {
  const double2 xy = __ldg(reinterpret_cast<const double2*>(gaussian));
  const double2 rest = __ldg(reinterpret_cast<const double2*>(gaussian) + 1);
  return {{xy.x, xy.y, rest.x}, rest.y};
}

/// Calls launch(order, l): with Fixed values for the classes of f orbitals and g auxiliary primitives, and with UpTo
/// values, which compile once and run from local memory, for the rest.
template <typename Launch>
void with_class(int order, int l, const Launch& launch) {
  if (order <= 6 && l <= 4) {
    with_fixed<0, 6>(
        order, [&](auto fixed_order) { with_fixed<0, 4>(l, [&](auto fixed_l) { launch(fixed_order, fixed_l); }); });
  } else {
    launch(UpTo<kMaxHermiteOrder>{order}, UpTo<kMaxAuxiliaryL>{l});
  }
}

/// Calls launch(batch, order, l) for every class that occurs among the tasks that compute in Real, the slowest threads
/// first, between fork() and join().
template <typename Real, typename Launch>
void for_each_class(Launcher& launcher, std::span<const Interaction> tasks, const Launch& launch) {
  launcher.in_batches(
      tasks, [](const Interaction& task) { return task.in_floats == kIsFloat<Real> ? task.gaussians.count : 0; },
      [&](const Batch<Interaction>& batch) {
        launcher.fork();
        for (int l = kMaxAuxiliaryL; l >= 0; --l) {
          if (batch.largest([&](const Interaction& task) { return task.group_count(l); }) == 0) continue;
          for (int order = kMaxHermiteOrder; order >= 0; --order) {
            if (batch.largest([&](const Interaction& task) { return task.gaussian_count(order); }) == 0) continue;
            with_class(order, l, [&](auto class_order, auto class_l) { launch(batch, class_order, class_l); });
          }
        }
        check_launch("a Coulomb kernel");
        launcher.join();
      });
}

/// Adds the Hermite Gaussians' density to the auxiliary primitives' moments, for the tasks that compute in Real.
template <typename Real>
void add_moments_on(Launcher& launcher, const IntegralTables* tables, std::span<const Interaction> tasks);

/// Adds the auxiliary primitives' multipoles to the Hermite Gaussians' potential, likewise.
template <typename Real>
void add_potentials_on(Launcher& launcher, const IntegralTables* tables, std::span<const Interaction> tasks);

/// The same to one order more, and adds the Hermite Gaussians' gradient on the auxiliary primitives to the gradient.
void add_potentials_and_gradient_on(Launcher& launcher, const IntegralTables* tables,
                                    std::span<const Interaction> tasks);

}  // namespace assay::kernels::dft::on_cuda
