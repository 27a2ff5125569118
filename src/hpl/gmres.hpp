// Flexible GMRES (Saad, 1993), which allows a preconditioner that rounds: with z_j = M^-1 v_j and A Z = V H,
// x = Z y for the y that minimises | |b| e_1 - H y |.
#pragma once

#include <functional>

#include "hpl/factorisation.hpp"
#include "hpl/original.hpp"

namespace assay::hpl {

/// Takes a vector like b to one like x.
using Preconditioner = std::function<Vector(const Vector&)>;

/// Iterates from x = 0 until HPL's residual test passes or the problem's iterations are used up.
Solution refine(const SolverContext& context, OriginalSystem& system, const Preconditioner& precondition);

}  // namespace assay::hpl
