// A Hamiltonian that is taken as it is given, without iterating, and what follows from it.
#pragma once

#include <vector>

#include "chem/molecule.hpp"

namespace assay::dft {

/// A row-major matrix in PySCF's order for each spin channel, one after the other. Its symmetric part counts.
using Hamiltonian = std::vector<double>;

/// The solutions of H C = S C e for one spin channel.
struct Orbitals {
  std::vector<double> energies;  ///< All, ascending.
  std::vector<double> occupied;  ///< A row of coefficients for each of the lowest.
};

/// The lowest orbitals of a Hamiltonian are filled. The energy is the Kohn-Sham energy of that density, and the forces
/// are the usual expression with the Hamiltonian's own eigenvalues in the energy-weighted density.
struct Evaluation {
  double energy = 0;
  std::vector<chem::Vector3> forces;  ///< Empty unless the job asks for them.
  std::vector<Orbitals> orbitals;     ///< By spin channel.
};

}  // namespace assay::dft
