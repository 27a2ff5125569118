// The self-consistent field, in orthonormal orbitals: DIIS, purification and the plan of policy.hpp.
#pragma once

#include <array>
#include <deque>
#include <span>
#include <vector>

#include "dft/device_queue.hpp"
#include "dft/scf/minimiser.hpp"
#include "dft/scf/policy.hpp"
#include "dft/system.hpp"

namespace assay::dft {

inline constexpr int kDiisSpace = 10;

struct ScfScalars {
  std::array<double, 2> twice_energy_change;  ///< By channel, per electron of an orbital.
  double fock_square;                         ///< Bounds the square of every orbital energy.
  std::array<std::array<double, kDiisSpace>, kDiisSpace> error_overlaps;  ///< By place in the history.
};

struct Iterate {
  int place;
  SpinMatrices projector;  ///< On the occupied orbitals.
  SpinMatrices fock;
  SpinMatrices error;  ///< FP - PF
};

struct Scf {
  Scf(System& of, const ScfPolicy& initial_policy, ScfScalars* device_scalars, Layout& layout);

  [[nodiscard]] const Iterate& newest() const { return history.front(); }

  /// Reads the scalars of a step and decides on the next.
  void advance(const ScfScalars& read, double full_energy);

  System* system;
  ScfPolicy policy;
  ScfScalars* scalars;
  std::deque<Iterate> history;  ///< Newest first.
  std::vector<Iterate> unused;
  SpinMatrices guess_fock;
  SpinMatrices correction;                          ///< The full level's Fock matrix less the coarse level's.
  std::vector<std::vector<double>> error_overlaps;  ///< In the order of the history.
  Minimiser minimiser;
  double energy = 0;  ///< Of the electrons, at the last full build.
  double gradient_norm = 0;
  bool starts_from_atoms = true;
  bool calibrated = false;
  bool eigensolver_failed = false;
};

/// Does what each policy asks for next, which must be a build.
void run_scf_step(DeviceQueue& queue, const EnergyTerms& terms, std::span<Scf* const> states);

}  // namespace assay::dft
