// Exchange and correlation by quadrature on Becke's grids: the semilocal part and VV10, which share their launches.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "dft/system.hpp"

namespace assay::dft {

/// The grids of both levels, and the values on the one that was used last.
struct Quadrature {
  ByLevel<kernels::dft::Grid> grids;
  ByLevel<kernels::dft::Screening> screenings;
  kernels::dft::Screening loose;  ///< Of the full grid, for all but the energy. Without chunks where it does not pay.
  double* energy_density = nullptr;
  std::array<kernels::dft::Field*, 2> fields{};  ///< By channel. VV10 has one, of the total density.
  std::array<double*, 2> tau{};

  [[nodiscard]] std::int64_t most_points() const {
    return std::max(grids.coarse.point_count(), grids.full.point_count());
  }

  [[nodiscard]] kernels::dft::Grid grid(Level level, bool precise) const {
    return level == Level::kCoarse || precise || loose.chunks == nullptr ? grids[level] : grids.full.with(loose.chunks);
  }
};

struct GridState {
  std::optional<Quadrature> semilocal;
  std::optional<Quadrature> nonlocal;  ///< Its coarse grid serves the full builds that need not be precise.
  bool same_grids = false;             ///< Then the passes over the semilocal grid serve VV10 too.
  double* nonlocal_scratch = nullptr;
  double* response_scratch = nullptr;  ///< Null unless the forces include the motion of the grid.
};

/// Evaluates the density of both spins on the full grid, in place of the potential of the last build.
kernels::dft::GridPass density_pass(const System& system);

}  // namespace assay::dft
