// Grimme's dispersion corrections, computed on the host by the simple-dftd3 and dftd4 libraries.
#pragma once

#include <vector>

#include "chem/functional.hpp"
#include "chem/molecule.hpp"

namespace assay::dft {

struct DispersionEnergy {
  double energy = 0;
  std::vector<chem::Vector3> gradient;  ///< dE/dX for each atom, in hartree per bohr.
};

/// Throws InputError if the functional's correction needs a library or parameters that this build lacks.
void require_dispersion(const chem::Functional& functional);

/// Zero for a functional without a correction. Throws RunError for a molecule that the library refuses.
DispersionEnergy dispersion_of(const chem::Functional& functional, const chem::Molecule& molecule);

}  // namespace assay::dft
