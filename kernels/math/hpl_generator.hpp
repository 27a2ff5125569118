// HPL's matrix (Petitet, Whaley, Dongarra and Cleary): X(0) = 100, X(k+1) = 6364136223846793005 X(k) + 1 mod 2^64,
// and entry (i, j) of the N x (N+1) matrix [A|b] is 0.5 - X(1 + i + jN) / 2^64.
#pragma once

#include <cstdint>

#include "kernels/math/host_device.hpp"

namespace assay::kernels {

/// The map x -> multiplier * x + increment that advances the generator by some number of steps.
struct Jump {
  std::uint64_t multiplier = 1;
  std::uint64_t increment = 0;

  [[nodiscard]] ASSAY_HD constexpr std::uint64_t operator()(std::uint64_t state) const {
    return (multiplier * state) + increment;
  }
};

/// By repeated squaring, in O(log steps).
ASSAY_HD constexpr Jump jump_ahead(std::uint64_t steps) {
  Jump total;
  for (Jump power{6364136223846793005ULL, 1}; steps != 0; steps >>= 1U) {
    if ((steps & 1U) != 0) {
      total = {power.multiplier * total.multiplier, power(total.increment)};
    }
    power = {power.multiplier * power.multiplier, power(power.increment)};
  }
  return total;
}

/// [A|b] with `diagonal_shift` added to the diagonal. An entry costs one multiplication once its row's state and its
/// column's jump are known, so any part of the matrix can be made anywhere, in any order.
struct LinearSystem {
  std::int64_t n = 0;
  double diagonal_shift = 0;

  [[nodiscard]] ASSAY_HD static constexpr std::uint64_t row_state(std::int64_t row) {
    constexpr std::uint64_t kSeed = 100;
    return jump_ahead(static_cast<std::uint64_t>(row) + 1)(kSeed);
  }

  [[nodiscard]] ASSAY_HD constexpr Jump column_jump(std::int64_t column) const {
    return jump_ahead(static_cast<std::uint64_t>(column) * static_cast<std::uint64_t>(n));
  }

  [[nodiscard]] ASSAY_HD constexpr double entry(std::uint64_t state_of_row, Jump jump_of_column,
                                                bool on_diagonal) const {
    const double random = 0.5 - (static_cast<double>(jump_of_column(state_of_row)) * 0x1p-64);
    return on_diagonal ? random + diagonal_shift : random;
  }

  [[nodiscard]] ASSAY_HD constexpr double entry(std::int64_t row, std::int64_t column) const {
    return entry(row_state(row), column_jump(column), row == column);
  }
};

}  // namespace assay::kernels
