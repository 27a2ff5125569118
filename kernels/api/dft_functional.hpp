// The exchange-correlation functional at the points of many grids at once.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "kernels/api/dft_grid.hpp"
#include "kernels/api/dft_integrals.hpp"

namespace assay::kernels::dft {

/// Replaces the density, its gradient and tau = (1/2) sum n |grad psi|^2 by the weighted derivatives of the energy by
/// them. One channel holds the total density of a closed shell, and two hold alpha and beta.
struct FunctionalPass {
  const double* weights;
  std::int64_t points;
  int channels;
  std::array<Field*, 2> fields;
  std::array<double*, 2> tau;  ///< Null unless the functional needs it.
  double* energy_density;      ///< Per volume, unweighted.
};

/// The same for the non-local correlation of a total density.
struct Vv10Pass {
  Grid grid;
  Field* fields;
  double* energy_density;  ///< Its weighted sum is the energy. With `gradient`, the energy's derivative by each weight.
  double* scratch;         ///< scratch_size() values.
  double* gradient;        ///< Unless null, receives the term from the points' motion with their atoms.
  Level level;             ///< A coarse pass leaves out more of the points that hold next to no charge.

  /// Takes the sums over pairs from the last pass with this scratch. The energy then holds to first order in the change
  /// of the density.
  bool keeps_sums = false;

  static constexpr std::int64_t scratch_size(std::int64_t points) { return 14 * (points + 512); }
};

/// Queues its work on the stream that it was made with.
class FunctionalKernels {
 public:
  virtual ~FunctionalKernels() = default;

  virtual void evaluate(std::span<const FunctionalPass> tasks) = 0;
  virtual void evaluate_vv10(std::span<const Vv10Pass> tasks) = 0;
};

}  // namespace assay::kernels::dft
