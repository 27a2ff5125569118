// The engine's work on given Hamiltonians. It uses the grid and the integrals that the slot has set up for its SCF.
#pragma once

#include <span>

#include "dft/slot.hpp"

namespace assay::dft {

/// Makes each slot's start_hamiltonian take the place of the Fock matrix at the guess. Follows the set-up.
void start_from_hamiltonians(DeviceQueue& queue, std::span<Slot* const> slots);

/// Evaluates all given Hamiltonians of the slots, and finds the orbitals of those whose SCF has converged.
void queue_given(DeviceQueue& queue, const EnergyTerms& terms, std::span<Slot* const> slots);

/// After the queue has finished.
Finished take_given_results(const EnergyTerms& terms, Slot& slot);

}  // namespace assay::dft
