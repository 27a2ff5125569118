// The self-consistent field, in orthonormal orbitals: DIIS, purification, second-order steps and the plan of
// policy.hpp.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "dft/device_queue.hpp"
#include "dft/scf/policy.hpp"
#include "dft/scf/second_order.hpp"
#include "dft/system.hpp"

namespace assay::dft {

inline constexpr int kDiisSpace = 10;

struct ScfScalars {
  std::array<double, 2> twice_energy_change;  ///< By channel, per electron of an orbital.
  double fock_square;
  std::array<std::array<double, kDiisSpace>, kDiisSpace> error_overlaps;  ///< By place in the history.
  HessianScalars hessian;
};

struct Scf {
  Scf(System& of, const ScfPolicy& initial_policy, ScfScalars* device_scalars, Layout& layout);

  [[nodiscard]] const Iterate& newest() const { return history.front(); }

  /// Reads the scalars of a step and decides on the next.
  void advance(const ScfScalars& read, double full_energy);

  /// Starts the search for the Hessian's lowest roots at the converged state. DIIS is over from then on.
  void test_stability();

  /// Gives the second-order solver all of the history but its newest iterate and room for a trial.
  void hand_over_memory();

  System* system;
  ScfPolicy policy;
  ScfScalars* scalars;
  std::deque<Iterate> history;  ///< Newest first.
  std::vector<Iterate> unused;
  SpinMatrices guess_fock;  ///< Later, the matrix whose lowest eigenvectors a second-order step leads to.
  SpinMatrices correction;  ///< The full level's Fock matrix less the coarse level's.
  std::vector<std::vector<double>> error_overlaps;  ///< In the order of the history.
  SecondOrder second_order;
  double energy = 0;  ///< Of the electrons, at the newest iterate if that was a full cycle.
  double gradient_norm = 0;
  bool starts_from_atoms = true;
  bool calibrated = false;
  bool expects_usual_gap = true;
  std::array<std::optional<std::array<double, 2>>, 2> gaps;  ///< By channel, as an earlier cycle has found them.
  bool eigensolver_failed = false;
};

/// Does what each policy asks for next, which must be a build.
void run_scf_step(DeviceQueue& queue, const EnergyTerms& terms, std::span<Scf* const> states);

}  // namespace assay::dft
