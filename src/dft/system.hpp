// One molecule on the device: all that its Fock matrix, energy and forces at a given density need.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "dft/catalogue.hpp"
#include "dft/layout.hpp"
#include "dft/plan.hpp"

namespace assay::dft {

using kernels::dft::Matrix;

/// The numbers that the host reads after a step. Those of all slots lie in one array, which takes one copy.
struct SystemScalars {
  double overlap_singular;
  double metric_singular;
  double core_energy;
  double twice_coulomb_energy;
  double xc_energy;

  [[nodiscard]] double electronic_energy() const { return core_energy + twice_coulomb_energy / 2 + xc_energy; }
};

/// What belongs to one spin. A closed shell has one channel, with two electrons in each orbital.
struct Channel {
  static constexpr double kElectronsPerOrbital = 2;

  int occupied = 0;
  Matrix density;
  Matrix fock;
  kernels::dft::Field* fields = nullptr;
};

struct System {
  /// `scalars` is on the device, and zero.
  System(const Plan& plan, int electrons, const Method& method, SystemScalars* device_scalars, Layout& layout);

  [[nodiscard]] kernels::dft::Coulomb coulomb(Level level) const {
    return {pairs, fit, level, channel.density, projection, coefficients, half_fock};
  }
  [[nodiscard]] kernels::dft::GridPass grid_pass(Level level) const {
    return {grids[level], channel.density, channel.fields, energy_density, half_fock};
  }

  int atom_count;
  int functions;
  int rank;  ///< Orthonormal orbitals: fewer than functions where the overlap is nearly singular.
  SystemScalars* scalars;

  kernels::dft::PairSet pairs;
  kernels::dft::FitSet fit;
  kernels::dft::SourceSet nuclei;
  const kernels::dft::AtomDensity* atom_densities;

  ByLevel<kernels::dft::Grid> grids;
  ByLevel<std::uint8_t*> kept_primitives;
  double* energy_density;
  double* response_scratch = nullptr;

  Matrix metric_factor;  ///< U, with U U^T the inverse of the Coulomb metric.
  bool metric_triangular = true;
  double* projection;
  double* whitened_projection;
  double* coefficients;

  Matrix core;
  Matrix orthonormal;  ///< X, with X^T S X = 1.
  Matrix orthonormal_transposed;
  Matrix half_fock;
  Channel channel;

  std::array<Matrix, 4> scratch;
  std::array<double*, 3> cholesky_scratch{};
  std::array<double*, 2> purification_progress{};
  double* gradient;  ///< Three per atom, and then the first moment of the density.
};

/// One task for each of the items.
template <typename Items, typename Make>
auto tasks_of(const Items& items, const Make& make) {
  std::vector<std::invoke_result_t<Make, decltype(*items.front())>> tasks;
  tasks.reserve(items.size());
  for (const auto& item : items) tasks.push_back(make(*item));
  return tasks;
}

using Systems = std::span<System* const>;

}  // namespace assay::dft
