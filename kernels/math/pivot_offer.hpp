// What the ranks of a process column tell each other to agree on one pivot.
#pragma once

#include <cstdint>

#include "kernels/api/matrix_view.hpp"
#include "kernels/math/host_device.hpp"

namespace assay::kernels {

/// An offer is an array of doubles: these fields, then the panel's whole row.
struct PivotOffer {
  static constexpr int kMagnitude = 0;  ///< Negative if the rank has no row to offer.
  static constexpr int kPanelRow = 1;
  static constexpr int kMatrixRow = 2;
  static constexpr int kValues = 3;
};

/// The row of `offers` with the largest magnitude, the first among equals. A NaN still beats no offer at all.
ASSAY_HD inline int best_offer(MatrixView<double> offers) {
  int best = 0;
  for (int rank = 1; rank < offers.rows; ++rank) {
    const double held = offers(best, PivotOffer::kMagnitude);
    if (held < 0 || offers(rank, PivotOffer::kMagnitude) > held) {
      best = rank;
    }
  }
  return best;
}

/// A zero pivot means that the column is zero below it too, and is to stay so.
ASSAY_HD inline double pivot_reciprocal(double pivot) { return pivot == 0 ? 0 : 1 / pivot; }

}  // namespace assay::kernels
