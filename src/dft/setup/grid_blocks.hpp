#pragma once

#include <vector>

#include "chem/atomic_grid.hpp"
#include "kernels/api/dft_grid.hpp"

namespace assay::dft {

/// Cuts an atom's grid into compact blocks, on each of which few orbitals matter.
std::vector<kernels::dft::BlockPoints> cut_into_blocks(std::vector<chem::GridPoint> points);

}  // namespace assay::dft
