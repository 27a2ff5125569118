// A term of the Kohn-Sham energy: its memory, its set-up, its part of the Fock matrix, its energy and its gradient.
//
// An engine has one object for each term of its method, which serves all molecules with one launch per kernel. What a
// term needs for one molecule is its state, which the System holds. To add a term, write its file and its row in
// table.cpp.
#pragma once

#include <algorithm>
#include <any>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "dft/device_queue.hpp"
#include "dft/scf/policy.hpp"
#include "dft/system.hpp"

namespace assay::dft {

struct FockRequest {
  System* system;
  Level level;
  bool complete = true;  ///< If not, the density is idempotent, and elements between virtual orbitals may be rough.
  double tolerance = 0;  ///< Unless 0, the build only guides the SCF, and may move the orbital gradient by nearly this.
  double matrix_tolerance = 0;  ///< The same for the steps that lead to the Fock matrix, but not to the energy.
  bool near_last = false;       ///< A weak term may be extrapolated from the last full build, which was precise too.

  [[nodiscard]] bool precise() const { return tolerance == 0; }
  [[nodiscard]] bool floats_suffice() const { return system->floats_suffice(tolerance); }
  [[nodiscard]] double tolerance_of_matrix() const { return std::max(tolerance, matrix_tolerance); }
};

struct GradientRequest {
  System* system;
  Matrix energy_weighted_density;  ///< Of both spins. It must not be a channel's third or fourth scratch matrix.
};

using FockRequests = std::span<const FockRequest>;
using GradientRequests = std::span<const GradientRequest>;

/// A molecule's energy and gradient on the host.
struct Totals {
  double energy = 0;
  std::vector<chem::Vector3> gradient{};  ///< Of the atoms and then the point charges; empty without forces.
  double dispersion_energy = 0;           ///< A part of `energy`.
  chem::Vector3 field_force{};            ///< On the whole molecule.

  void add(double more_energy, const std::vector<chem::Vector3>& more_gradient) {
    energy += more_energy;
    for (std::size_t atom = 0; atom < std::min(gradient.size(), more_gradient.size()); ++atom) {
      for (std::size_t axis = 0; axis < 3; ++axis) gradient[atom].at(axis) += more_gradient[atom].at(axis);
    }
  }
};

struct TermContext {
  device::Device& device;
  DeviceQueue& queue;
  ElementTables& tables;
  std::size_t index;  ///< Of the term's state in a System, and of its energies in the scalars.
};

/// The methods stand in the order in which a molecule meets them. A term overrides those that it needs.
class EnergyTerm {
 public:
  static constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

  explicit EnergyTerm(const TermContext& context) : context_(context) {}
  virtual ~EnergyTerm() = default;
  EnergyTerm(const EnergyTerm&) = delete;
  EnergyTerm& operator=(const EnergyTerm&) = delete;

  /// How much memory the molecules of a pool take when they keep a GPU busy. The largest answer counts.
  [[nodiscard]] virtual std::int64_t pool_bytes() const { return std::int64_t{12} << 30; }

  /// Takes the molecule's arrays from `layout` and returns the state. It is called to measure, and again to place.
  /// A term that can trade memory for time may take `spare_bytes` more than the least that it can work in. It is
  /// offered kUnlimited first. If the slot then exceeds the engine's memory, it is offered 0, and then what that left.
  virtual std::any place(const MoleculePlan& /*plan*/, const System& /*system*/, std::int64_t /*spare_bytes*/,
                         Layout& /*layout*/) {
    return {};
  }

  /// A molecule's SCF uses the shortcuts that pay for any of its terms.
  [[nodiscard]] virtual Shortcuts shortcuts(const System& /*system*/) const { return {}; }

  /// Work on the host, while the device serves other molecules. Throws RunError to refuse the molecule.
  virtual void prepare(System& /*system*/) {}

  /// Adds a part of the Fock matrix that does not depend on the density to System::half_core().
  virtual void add_to_core(Systems /*systems*/) {}

  /// Follows the one-electron integrals.
  virtual void set_up(Systems /*systems*/) {}

  /// Follows set_up() when the orthonormal orbitals and the factors of the metrics are final.
  virtual void complete_set_up(System& /*system*/) {}

  /// Precedes every add_fock(). Only one term may add to half_fock here, and can take its energy from that.
  virtual void begin_fock(FockRequests /*requests*/) {}

  /// Adds to the half_fock of each channel, or to the system's what both spins feel alike.
  virtual void add_fock(FockRequests /*requests*/) {}

  /// After a full-level build, appends the products that fill energies(). Those of all terms take one launch.
  virtual void list_energies(const System& /*system*/, std::vector<kernels::dft::DotProduct>& /*products*/) const {}

  /// The term's energy is this times the sum of its energies().
  [[nodiscard]] virtual double energy_factor() const { return 1; }

  /// Adds to System::gradient. Follows a full-level build at the same density.
  virtual void add_gradient(GradientRequests /*requests*/) {}

  /// Adds what depends on the nuclei alone.
  virtual void add_on_host(const System& /*system*/, Totals& /*totals*/) const {}

 protected:
  [[nodiscard]] const TermContext& context() const { return context_; }
  [[nodiscard]] DeviceQueue& queue() const { return context_.queue; }
  [[nodiscard]] ElementTables& tables() const { return context_.tables; }

  /// What place() has returned.
  template <typename State>
  [[nodiscard]] auto& state(auto& system) const {
    return *std::any_cast<State>(&system.term_states[context_.index]);
  }

  /// kEnergiesPerTerm values on the device.
  [[nodiscard]] double* energies(const System& system) const {
    return system.scalars->term_energies.at(context_.index).data();
  }

 private:
  TermContext context_;
};

/// Those that the method has, in the order of the table.
EnergyTerms make_terms(device::Device& device, DeviceQueue& queue, ElementTables& tables);

}  // namespace assay::dft
