// What is computed once a molecule has converged: frontier orbital energies, the dipole and the forces.
#pragma once

#include <span>
#include <string>
#include <utility>

#include "chem/result.hpp"
#include "dft/slot.hpp"

namespace assay::dft {

void queue_properties(DeviceQueue& queue, std::span<Slot* const> slots, bool forces);

inline chem::MoleculeResult failure(chem::Status status, std::string message) {
  chem::MoleculeResult result;
  result.status = status;
  result.message = std::move(message);
  return result;
}

/// After the queue has finished.
chem::MoleculeResult converged_result(const Slot& slot, const SlotScalars& scalars, bool forces);

}  // namespace assay::dft
