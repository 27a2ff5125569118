// Direct minimisation of the energy over rotations between occupied and virtual orbitals, the last resort of an SCF.
// The orbitals stay on the device; the host sees their Fock matrix and chooses the rotation.
#pragma once

#include "dft/device_queue.hpp"
#include "dft/lbfgs.hpp"
#include "dft/spin_matrices.hpp"

namespace assay::dft {

class Minimiser {
 public:
  Minimiser(const System& system, Layout& layout) : base_(system, layout), trial_(system, layout) {}

  /// From the projector, Fock matrix and energy of the last cycle to the next projector. Waits for the device. False
  /// if the eigensolver fails.
  bool step(DeviceQueue& queue, const System& system, const SpinMatrices& projector, const SpinMatrices& fock,
            double energy, const SpinMatrices& next_projector);

 private:
  bool choose_orbitals(DeviceQueue& queue, const System& system, const SpinMatrices& projector,
                       const SpinMatrices& fock);
  void rotate(DeviceQueue& queue, const System& system, const Lbfgs::Vector& angles);

  SpinMatrices base_;  ///< Orbitals in columns, the occupied ones first.
  SpinMatrices trial_;
  Lbfgs search_;
  int steps_ = 0;
};

}  // namespace assay::dft
