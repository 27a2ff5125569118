#include "dft/scf/diis.hpp"

#include <cmath>

namespace assay::dft {

// Least squares for e_0 + sum_i w_i (e_i - e_0), by a Cholesky factorisation that passes over dependent columns.
std::vector<double> diis_weights(const std::vector<std::vector<double>>& overlaps) {
  constexpr double kLeastNewPart = 1e-12;
  const std::size_t count = overlaps.size();
  const auto gram = [&](std::size_t i, std::size_t j) {
    return overlaps[i][j] - overlaps[i][0] - overlaps[0][j] + overlaps[0][0];
  };
  std::vector<std::vector<double>> lower(count, std::vector<double>(count));
  std::vector<double> weights(count);
  for (std::size_t j = 1; j < count; ++j) {
    std::vector<double> column(count);
    double side = overlaps[0][0] - overlaps[0][j];
    for (std::size_t i = j; i < count; ++i) column[i] = gram(i, j);
    for (std::size_t k = 1; k < j; ++k) {
      for (std::size_t i = j; i < count; ++i) column[i] -= lower[i][k] * lower[j][k];
      side -= lower[j][k] * weights[k];
    }
    if (!(column[j] > kLeastNewPart * (overlaps[j][j] + overlaps[0][0]))) continue;
    for (std::size_t i = j; i < count; ++i) lower[i][j] = column[i] / std::sqrt(column[j]);
    weights[j] = side / lower[j][j];
  }
  weights[0] = 1;
  for (std::size_t j = count - 1; j >= 1; --j) {
    if (lower[j][j] == 0) continue;
    for (std::size_t i = j + 1; i < count; ++i) weights[j] -= lower[i][j] * weights[i];
    weights[j] /= lower[j][j];
    weights[0] -= weights[j];
  }
  return weights;
}

}  // namespace assay::dft
