// The Fock matrix, the energy and the forces at a given density, for many molecules at once: sums over the terms.
#pragma once

#include <vector>

#include "dft/terms/term.hpp"

namespace assay::dft {

[[nodiscard]] Shortcuts shortcuts_of(const EnergyTerms& terms, const System& system);

/// From each channel's density to its Fock matrix. The full level also leaves the energies in the scalars.
void build_fock(DeviceQueue& queue, const EnergyTerms& terms, FockRequests requests);

/// Adds the electrons' part of the gradient. Follows a full-level build_fock() at the same density.
void add_gradient(const EnergyTerms& terms, GradientRequests requests);

/// All that depends on the density, from the host's copy of the scalars.
double electronic_energy(const EnergyTerms& terms, const SystemScalars& scalars);

/// Adds what depends on the nuclei alone. `electronic_gradient` is empty if no forces are wanted.
Totals totals_of(const EnergyTerms& terms, const System& system, const SystemScalars& scalars,
                 std::vector<chem::Vector3> electronic_gradient);

std::vector<chem::Vector3> forces_from(std::vector<chem::Vector3> gradient);

}  // namespace assay::dft
