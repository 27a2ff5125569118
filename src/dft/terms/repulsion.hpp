// The repulsion of the nuclei, sum_A<B Z_A Z_B / R_AB.
#pragma once

#include <vector>

#include "chem/molecule.hpp"

namespace assay::dft {

struct NuclearRepulsion {
  double energy = 0;
  std::vector<chem::Vector3> gradient;
};

/// `charges` are those of the nuclei with their frozen cores.
NuclearRepulsion nuclear_repulsion(const std::vector<int>& charges, const std::vector<chem::Vector3>& positions_bohr);

}  // namespace assay::dft
