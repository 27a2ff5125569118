#pragma once

#include <vector>

#include "chem/basis.hpp"
#include "chem/molecule.hpp"

namespace assay::chem {

int function_count(const BasisSet& basis, const std::vector<int>& numbers);

/// Row-major, in PySCF's order, on the host.
std::vector<double> overlap_matrix(const BasisSet& basis, const Molecule& molecule);

}  // namespace assay::chem
