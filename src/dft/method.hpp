// Everything that decides the numbers of a DFT run.
#pragma once

#include <string>

#include "chem/matrices.hpp"

namespace assay::dft {

struct Method {
  std::string xc = "pbe";
  std::string basis = "def2-svp";
  std::string aux_basis;  ///< Empty: the JKFIT set of the basis family.
  int grid_level = 3;
  bool grid_prune = true;  ///< NWChem's scheme.
  bool grid_response = false;
  double conv_tol = 1e-9;
  int max_cycles = 200;  ///< Of all the methods that a stalled molecule goes through.
  bool forces = true;
  bool unrestricted = false;  ///< Singlets too, from a guess of broken symmetry. Open shells always are.
  chem::MatrixSet save;
};

/// The method with canonical names and its defaults filled in. Throws InputError for one that cannot be run.
Method resolve(Method method);

}  // namespace assay::dft
