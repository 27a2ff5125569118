// Brings the matrices that are to be saved into a slot's result. They arrive when the queue finishes.
#pragma once

#include "chem/matrices.hpp"
#include "dft/slot.hpp"

namespace assay::dft {

/// Follows the build at the guess.
void save_initial_fock(DeviceQueue& queue, Slot& slot);

/// Follows the last build.
void save_final_matrices(DeviceQueue& queue, const chem::MatrixSet& wanted, Slot& slot);

}  // namespace assay::dft
