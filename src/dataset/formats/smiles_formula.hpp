// Tells a molecule's own SMILES from other text, and from the SMILES of another molecule.
#pragma once

#include <string_view>
#include <vector>

namespace assay::dataset {

/// Whether the text is a SMILES with these atoms, leaving aside hydrogens and ghosts.
bool is_smiles_of(std::string_view text, const std::vector<int>& numbers);

}  // namespace assay::dataset
