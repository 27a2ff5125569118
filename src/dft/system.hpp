// One molecule on the device: all that its Fock matrix, energy and forces at a given density need.
#pragma once

#include <any>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "dft/layout.hpp"
#include "dft/setup/element_tables.hpp"
#include "dft/setup/molecule_plan.hpp"

namespace assay::dft {

using kernels::dft::Matrix;

class EnergyTerm;
using EnergyTerms = std::vector<std::unique_ptr<EnergyTerm>>;

inline constexpr std::size_t kMaxTerms = 8;
inline constexpr std::size_t kEnergiesPerTerm = 2;

/// What each term is offered in EnergyTerm::place().
using SpareBytes = std::array<std::int64_t, kMaxTerms>;

/// The numbers that the host reads after a step. Those of all slots lie in one array, which takes one copy.
struct SystemScalars {
  double overlap_singular;
  double inverse_overlap_trace;
  std::array<double, 16> inverse_metric_trace;  ///< In parts, since a dot product has only one multiprocessor.
  std::array<double, 2> metric_singular;
  double core_energy;
  std::array<double, 2> grid_electrons;  ///< By channel, of the last complete build on the full grid. Else 0.
  std::array<std::array<double, kEnergiesPerTerm>, kMaxTerms> term_energies;
};

/// What belongs to one spin. A restricted molecule has one channel, with two electrons in each orbital.
struct Channel {
  int occupied = 0;
  int density_rank = 0;  ///< At most: the guess has more than `occupied`.
  Matrix density;
  Matrix fock;
  Matrix half_fock;
  std::array<Matrix, 4> scratch;
  std::array<double*, 2> purification_progress{};

  /// With exact exchange, each Fock build begins by making `density_rank` rows c_i with density = sum_i c_i^T c_i.
  [[nodiscard]] const Matrix& orbitals() const { return scratch[2]; }
};

/// U, with U U^T the inverse of the auxiliary functions' metric under one interaction.
struct MetricFactor {
  MetricFactor(Operators parts, int functions, Layout& layout);

  Operators operators;
  Matrix factor;
  int rank;  ///< The columns after these are zero.
  bool triangular = true;
  double* cholesky_scratch;
};

struct System {
  /// `device_scalars` must be zero.
  System(const MoleculePlan& plan, const ElementTables& tables, const EnergyTerms& terms, const SpareBytes& spare,
         SystemScalars* device_scalars, Layout& layout);

  [[nodiscard]] bool restricted() const { return channels.size() == 1; }
  [[nodiscard]] double electrons_per_orbital() const { return restricted() ? 2 : 1; }

  /// What the rough level leaves out is amplified by S^-1. Organic molecules pass up to def2-TZVP.
  [[nodiscard]] bool suits_rough_level() const { return inverse_overlap_trace < 1000 * functions; }

  /// The rounding of its floats is amplified by the metric's inverse too. Those in a double-zeta basis pass.
  [[nodiscard]] bool suits_rough_floats() const {
    const double mean = inverse_overlap_trace / functions;
    return mean < 100 && mean * inverse_metric_trace / metrics.front().factor.size < 1e6;
  }

  /// The rounding of floats reaches the orbital gradient in proportion to the root of tr S^-1.
  [[nodiscard]] bool floats_suffice(double tolerance) const {
    constexpr double kLeastTolerance = 1e-5;
    constexpr double kSquaredRounding = 1e-15;
    return tolerance >= kLeastTolerance && tolerance * tolerance >= kSquaredRounding * inverse_overlap_trace;
  }

  /// The atoms, and then the point charges.
  [[nodiscard]] std::int64_t centre_count() const { return atom_count + std::ssize(molecule.point_charges); }

  /// During the set-up, the core Hamiltonian is this plus its transpose.
  [[nodiscard]] const Matrix& half_core() const { return channels.front().scratch[1]; }

  chem::Molecule molecule;
  std::vector<int> nuclear_charges;  ///< With the frozen cores.
  int atom_count;
  int functions;
  int rank;  ///< Orthonormal orbitals: fewer than functions where the overlap is nearly singular.
  double inverse_overlap_trace = 0;  ///< Of the orbitals that are kept.
  double inverse_metric_trace = 0;   ///< Of the Coulomb metric; infinite if that is singular.
  int first_float_order;             ///< For the gradient; see Interaction.
  SystemScalars* scalars;

  kernels::dft::PairSet pairs;
  kernels::dft::FitSet fit;
  kernels::dft::AuxSet nuclei;  ///< One per centre.
  const kernels::dft::AtomDensity* atom_densities;

  std::vector<MetricFactor> metrics;  ///< The Coulomb one, and then any attenuated one.

  Matrix overlap;
  Matrix core;
  Matrix orthonormal;  ///< X, with X^T S X = 1.
  Matrix orthonormal_transposed;
  std::array<double*, 2> cholesky_scratch{};

  std::vector<Channel> channels;
  Matrix density;    ///< Of both spins; a single channel's own.
  Matrix half_fock;  ///< What both spins feel alike; a single channel's own.
  double* gradient;  ///< Three per centre.

  std::array<std::any, kMaxTerms> term_states;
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
