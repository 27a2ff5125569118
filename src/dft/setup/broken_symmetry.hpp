#pragma once

#include <vector>

#include "chem/molecule.hpp"

namespace assay::dft {

/// +1 or -1 for each atom, opposite along the shortest tree that joins them all. A guess with these spins has both ends
/// of every stretched bond polarised against each other.
std::vector<int> alternating_spins(const std::vector<chem::Vector3>& positions);

}  // namespace assay::dft
