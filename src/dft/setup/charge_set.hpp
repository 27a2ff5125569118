#pragma once

#include <span>

#include "dft/setup/molecule_plan.hpp"
#include "kernels/api/dft_environment.hpp"

namespace assay::dft {

/// Gaussian unit charges as an auxiliary basis, so that the Coulomb kernels give the density's potential at them and
/// the matrix of theirs. Only the positions and the widths are read. Each charge counts as an atom of its own.
FitPlan plan_charges(std::span<const kernels::dft::SurfacePoint> points);

}  // namespace assay::dft
