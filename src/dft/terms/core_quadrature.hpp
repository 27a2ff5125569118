// A core potential in the form that its kernels integrate.
#pragma once

#include <vector>

#include "chem/basis.hpp"
#include "kernels/api/dft_basis.hpp"

namespace assay::dft {

/// As in kernels::dft::CorePotential.
struct CoreQuadrature {
  explicit CoreQuadrature(const chem::CorePotential& potential);

  std::vector<kernels::dft::Primitive> local;
  std::vector<double> radii;
  std::vector<double> weights;
  double least_exponent;  ///< Of all terms: it says how far the potential reaches.
};

}  // namespace assay::dft
