// One molecule on the device: all that its Fock matrix, energy and forces at a given density need.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "dft/layout.hpp"
#include "dft/setup/element_tables.hpp"
#include "dft/setup/molecule_plan.hpp"
#include "dft/terms/exchange_layout.hpp"

namespace assay::dft {

using kernels::dft::Matrix;

/// The numbers that the host reads after a step. Those of all slots lie in one array, which takes one copy.
struct SystemScalars {
  double overlap_singular;
  std::array<double, 2> metric_singular;
  double core_energy;
  double twice_coulomb_energy;
  double xc_energy;
  double nonlocal_energy;
  std::array<double, 2> exchange_energy;

  [[nodiscard]] double electronic_energy() const {
    return core_energy + twice_coulomb_energy / 2 + xc_energy + nonlocal_energy + exchange_energy[0] +
           exchange_energy[1];
  }
};

/// What belongs to one spin. A restricted molecule has one channel, with two electrons in each orbital.
struct Channel {
  int occupied = 0;
  int density_rank = 0;  ///< At most: the guess has more than `occupied`.
  Matrix density;
  Matrix fock;
  Matrix half_fock;
  kernels::dft::Field* fields = nullptr;
  double* tau = nullptr;
  std::array<Matrix, 4> scratch;
  std::array<double*, 2> purification_progress{};
};

/// U, with U U^T the inverse of the auxiliary functions' metric under one interaction.
struct MetricFactor {
  Operators operators;
  Matrix factor;
  bool triangular = true;
  double* cholesky_scratch = nullptr;
};

/// A grid with the values on it that belong to no spin.
struct Quadrature {
  ByLevel<kernels::dft::Grid> grids;
  ByLevel<std::uint8_t*> kept_primitives;
  double* energy_density = nullptr;

  [[nodiscard]] std::int64_t most_points() const {
    return std::max(grids.coarse.point_count(), grids.full.point_count());
  }
};

struct Nonlocal {
  Quadrature quadrature;
  kernels::dft::Field* fields = nullptr;
  double* scratch = nullptr;
};

struct System {
  /// `device_scalars` must be zero.
  System(const MoleculePlan& plan, ElementTables& tables, const ExchangeMemory& memory, SystemScalars* device_scalars,
         Layout& layout);

  [[nodiscard]] bool restricted() const { return channels.size() == 1; }
  [[nodiscard]] double electrons_per_orbital() const { return restricted() ? 2 : 1; }

  [[nodiscard]] kernels::dft::Coulomb coulomb(Level level) const {
    return {pairs, fit, level, density, projection, coefficients, half_fock};
  }

  int atom_count;
  int functions;
  int rank;  ///< Orthonormal orbitals: fewer than functions where the overlap is nearly singular.
  SystemScalars* scalars;

  kernels::dft::PairSet pairs;
  kernels::dft::FitSet fit;
  kernels::dft::AuxSet nuclei;
  CoreSites core_sites;
  const kernels::dft::AtomDensity* atom_densities;

  std::optional<Quadrature> semilocal;
  std::optional<Nonlocal> nonlocal;
  double* response_scratch = nullptr;

  std::vector<MetricFactor> metrics;  ///< The Coulomb one, and then any attenuated one.
  double* projection;
  double* half_solved_projection;
  double* coefficients;
  std::optional<Exchange> exchange;

  Matrix overlap;
  Matrix core;
  Matrix orthonormal;  ///< X, with X^T S X = 1.
  Matrix orthonormal_transposed;
  std::array<double*, 2> cholesky_scratch{};

  std::vector<Channel> channels;
  Matrix density;    ///< Of both spins; a single channel's own.
  Matrix half_fock;  ///< What both spins feel alike; a single channel's own.
  double* gradient;  ///< Three per atom.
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
