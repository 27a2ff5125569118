// Direct minimisation of the energy over rotations between occupied and virtual orbitals, the last resort of an SCF.
// The orbitals stay on the device; the host sees their Fock matrix and chooses the rotation.
#pragma once

#include <optional>
#include <vector>

#include "dft/device_queue.hpp"
#include "dft/scf/lbfgs.hpp"
#include "dft/scf/spin_matrices.hpp"

namespace assay::dft {

/// A state with an occupied orbital this far above a virtual one, in hartree, is taken for an excited one.
inline constexpr double kWorstInversion = 0.1;

/// Replaces `out` by the orbitals of a Fock matrix within and without a projector, as rows, the occupied ones first
/// whatever their energies. Returns the energies, or none if the eigensolver fails.
std::vector<double> sorted_orbitals(DeviceQueue& queue, const Matrix& out, const Matrix& fock, const Matrix& projector,
                                    int occupied, int rank);

class Minimiser {
 public:
  Minimiser(const System& system, Layout& layout) : base_(system, layout), trial_(system, layout) {}

  /// From the projector, Fock matrix and energy of the last cycle to the next projector. Waits for the device. False
  /// if the eigensolver fails.
  bool step(DeviceQueue& queue, const System& system, const SpinMatrices& projector, const SpinMatrices& fock,
            double energy, const SpinMatrices& next_projector);

  /// The next step chooses its orbitals anew.
  void restart() { steps_ = 0; }

 private:
  std::optional<Lbfgs::Vector> start(DeviceQueue& queue, const System& system, const SpinMatrices& projector,
                                     const SpinMatrices& fock);
  void rotate(DeviceQueue& queue, const System& system, const Lbfgs::Vector& angles);

  SpinMatrices base_;  ///< Orbitals in columns, the occupied ones first.
  SpinMatrices trial_;
  Lbfgs search_;
  int steps_ = 0;
};

}  // namespace assay::dft
