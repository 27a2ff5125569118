#include "dft/setup/atom_density.hpp"

#include <cmath>
#include <numeric>

namespace assay::dft {
namespace {

/// The integral of r^(2l + 2) exp(-p r^2) is Gamma(l + 3/2) / (2 p^(l + 3/2)).
double overlap(const chem::Shell& a, const chem::Shell& b) {
  if (a.l != b.l) return 0;
  double sum = 0;
  for (std::size_t i = 0; i < a.exponents.size(); ++i) {
    for (std::size_t j = 0; j < b.exponents.size(); ++j) {
      sum += a.coefficients[i] * b.coefficients[j] / std::pow(a.exponents[i] + b.exponents[j], a.l + 1.5);
    }
  }
  return sum * std::tgamma(a.l + 1.5) / 2;
}

using Coefficients = std::vector<double>;  // One per shell.

/// The part of `target` that lies in the span of orthonormal combinations of the shells, and its squared norm.
std::pair<Coefficients, double> project(const chem::Shell& target, const std::vector<chem::Shell>& shells,
                                        const std::vector<Coefficients>& orthonormal) {
  Coefficients overlaps;
  for (const chem::Shell& shell : shells) overlaps.push_back(overlap(shell, target));
  Coefficients part(shells.size());
  double square = 0;
  for (const Coefficients& unit : orthonormal) {
    const double share = std::inner_product(unit.begin(), unit.end(), overlaps.begin(), 0.0);
    for (std::size_t n = 0; n < part.size(); ++n) part[n] += share * unit[n];
    square += share * share;
  }
  return {part, square};
}

/// Gram and Schmidt's method, which passes over a shell that adds nothing new.
std::vector<Coefficients> orthonormalise(const std::vector<chem::Shell>& shells) {
  std::vector<Coefficients> orthonormal;
  for (std::size_t n = 0; n < shells.size(); ++n) {
    auto [rest, square] = project(shells[n], shells, orthonormal);
    if (1 - square < 1e-6) continue;
    rest[n] -= 1;
    for (double& coefficient : rest) coefficient /= std::sqrt(1 - square);
    orthonormal.push_back(rest);
  }
  return orthonormal;
}

}  // namespace

std::vector<double> atom_density(const std::vector<chem::OccupiedShell>& free_atom,
                                 const std::vector<chem::Shell>& shells) {
  std::vector<std::size_t> first = {0};
  for (const chem::Shell& shell : shells) first.push_back(first.back() + static_cast<std::size_t>(2 * shell.l + 1));
  const std::size_t size = first.back();
  const std::vector<Coefficients> orthonormal = orthonormalise(shells);

  std::vector<double> density(size * size);
  for (const chem::OccupiedShell& occupied : free_atom) {
    const auto [part, square] = project(occupied.shell, shells, orthonormal);
    if (square < 1e-3) continue;  // The basis has no such shell.
    for (std::size_t a = 0; a < shells.size(); ++a) {
      for (std::size_t b = 0; b < shells.size(); ++b) {
        if (shells[a].l != occupied.shell.l || shells[b].l != occupied.shell.l) continue;
        for (int m = 0; m <= 2 * occupied.shell.l; ++m) {
          density[(first[a] + m) * size + first[b] + m] += occupied.electrons_per_orbital * part[a] * part[b] / square;
        }
      }
    }
  }
  return density;
}

}  // namespace assay::dft
