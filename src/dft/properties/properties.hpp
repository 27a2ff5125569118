// What is computed once a molecule has converged: frontier orbital energies, spin, charges, the dipole and the forces.
#pragma once

#include <span>
#include <string>
#include <utility>

#include "chem/result.hpp"
#include "dft/kohn_sham.hpp"
#include "dft/slot.hpp"

namespace assay::dft {

void queue_properties(DeviceQueue& queue, const EnergyTerms& terms, std::span<Slot* const> slots);

inline chem::MoleculeResult failure(chem::Status status, std::string message) {
  chem::MoleculeResult result;
  result.status = status;
  result.message = std::move(message);
  return result;
}

inline chem::MoleculeResult eigensolver_failure() {
  return failure(chem::Status::kFailed, "the eigensolver failed, or found no memory for its workspace");
}

/// How far the highest occupied orbital lies above the lowest virtual one of its spin; 0 if it does not.
double orbital_inversion(const System& system, const SlotScalars& scalars);

/// After the queue has finished.
chem::MoleculeResult take_converged_result(const EnergyTerms& terms, Slot& slot, const SlotScalars& scalars);

}  // namespace assay::dft
