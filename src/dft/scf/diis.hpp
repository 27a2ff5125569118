// Pulay's extrapolation (Chem. Phys. Lett. 73, 393): the mixture of past iterates whose mixed error is smallest.
#pragma once

#include <vector>

namespace assay::dft {

/// `overlaps[i][j]` is the product of errors i and j, newest first. The weights sum to 1; an iterate that adds nothing
/// to the newer ones gets 0.
std::vector<double> diis_weights(const std::vector<std::vector<double>>& overlaps);

}  // namespace assay::dft
