// Everything that decides the numbers of a DFT run. Messages name a member in backquotes, as in `max_cycles`.
#pragma once

#include <string>

namespace assay::dft {

struct Method {
  std::string xc = "pbe";
  std::string basis = "def2-svp";
  std::string aux_basis;  ///< Empty: the JKFIT set of the basis family.
  int grid_level = 3;
  bool grid_prune = true;  ///< NWChem's scheme.
  bool grid_response = false;
  double conv_tol = 1e-9;
  int max_cycles = 200;       ///< Of all the methods that a stalled molecule goes through.
  bool unrestricted = false;  ///< Singlets too, from a guess of broken symmetry. Open shells always are.
};

/// The method with canonical names and its defaults filled in. Throws InputError for one that cannot be run.
Method resolve(Method method);

}  // namespace assay::dft
