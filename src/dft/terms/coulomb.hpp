// The density-fitted Coulomb energy: with b_P = (P|D) and the metric V, the fit is c = V^-1 b and E = b^T c / 2.
#pragma once

#include "dft/system.hpp"

namespace assay::dft {

struct CoulombState {
  double* projection;              ///< b
  double* half_solved_projection;  ///< U^T b, where U U^T = V^-1.
  double* coefficients;            ///< c
  bool all_pairs;                  ///< Also at the coarse level.

  // J is linear in D, so each coarse build adds what the change since the last one brings.
  Matrix last_density{};
  Matrix last_half_fock{};
  bool has_last = false;

  [[nodiscard]] kernels::dft::Coulomb task(const System& system, Level level) const {
    return {.pairs = system.pairs,
            .fit = system.fit,
            .level = all_pairs ? Level::kFull : level,
            .density = system.density,
            .projection = projection,
            .coefficients = coefficients,
            .half_fock = system.half_fock};
  }
};

}  // namespace assay::dft
