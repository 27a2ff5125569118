#pragma once

#include <vector>

#include "chem/atomic_guess.hpp"

namespace assay::dft {

/// The density matrix of the free, spherical atom in these shells, row-major: each of its occupied orbitals is
/// projected on the shells of the same l and normalised again, so that the atom keeps its electrons.
std::vector<double> atom_density(const std::vector<chem::OccupiedShell>& free_atom,
                                 const std::vector<chem::Shell>& shells);

}  // namespace assay::dft
