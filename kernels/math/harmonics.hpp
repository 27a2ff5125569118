// Real solid harmonics C_lm = sqrt(4 pi / (2l + 1)) r^l Y_lm as sums of monomials: 1; x, y, z; sqrt(3) xy, ...
// Helgaker, Jorgensen and Olsen, Molecular Electronic-Structure Theory, equations 6.4.47 to 6.4.50.
#pragma once

#include <array>

#include "kernels/api/dft_basis.hpp"
#include "kernels/math/elementary.hpp"
#include "kernels/math/monomials.hpp"

namespace assay::kernels::dft {

struct HarmonicTerm {
  double coefficient = 0;
  std::array<int, 3> powers{};
  int component = 0;  ///< In PySCF's order: x, y, z for p, otherwise m = -l to l.
};

struct HarmonicTable {
  std::array<HarmonicTerm, 176> terms{};
  std::array<int, kMaxAuxiliaryL + 2> first{};  ///< The terms of degree l are first[l] to first[l + 1].
};

namespace detail {

constexpr double binomial(int n, int k) {
  return k < 0 || k > n ? 0 : factorial(n) / (factorial(k) * factorial(n - k));
}

constexpr double constant_sqrt(double x) {
  double root = x > 1 ? x : 1;
  for (int step = 0; step < 64; ++step) root = (root + x / root) / 2;
  return root;
}

/// Of x^(l - j - k) y^j z^k in C_lm.
constexpr double harmonic_coefficient(int l, int m, int j, int k) {
  const int order = m < 0 ? -m : m;
  const int sine = m < 0 ? 1 : 0;
  if (l - order - k < 0 || (l - order - k) % 2 != 0 || j % 2 != sine) return 0;
  const int t = (l - order - k) / 2;
  double sum = 0;
  for (int u = 0; u <= t; ++u) {
    const int twice_v = j - 2 * u;
    sum += ((t + (twice_v - sine) / 2) % 2 == 0 ? 1 : -1) * binomial(t, u) * binomial(order, twice_v);
  }
  const double norm = constant_sqrt((m == 0 ? 1 : 2) * factorial(l + order) * factorial(l - order)) / factorial(l);
  return sum * binomial(l, t) * binomial(l - t, order + t) * norm / (1 << (2 * t + order));
}

constexpr HarmonicTable make_harmonic_table() {
  HarmonicTable table;
  int count = 0;
  for (int l = 0; l <= kMaxAuxiliaryL; ++l) {
    for (int component = 0; component <= 2 * l; ++component) {
      const int m = l == 1 ? (component + 2) % 3 - 1 : component - l;
      for (int j = 0; j <= l; ++j) {
        for (int k = 0; j + k <= l; ++k) {
          const double coefficient = harmonic_coefficient(l, m, j, k);
          if (coefficient != 0) table.terms[count++] = {coefficient, {l - j - k, j, k}, component};
        }
      }
    }
    table.first[l + 1] = count;
  }
  return table;
}

}  // namespace detail

inline constexpr HarmonicTable kHarmonics = detail::make_harmonic_table();

/// Calls add(component, value) for each term of d^(x + y + z) C_lm / dx^x dy^y dz^z at r; all is unrolled.
template <int kL, int kX, int kY, int kZ, typename Real, typename Add>
ASSAY_INLINE void for_each_harmonic_term(const Vector<Real>& r, const Add& add) {
  for_each_fixed<kHarmonics.first[kL + 1] - kHarmonics.first[kL]>([&](auto index) {
    constexpr HarmonicTerm kTerm = kHarmonics.terms[kHarmonics.first[kL] + decltype(index)::kMost];
    constexpr int kI = kTerm.powers[0] - kX;
    constexpr int kJ = kTerm.powers[1] - kY;
    constexpr int kK = kTerm.powers[2] - kZ;
    if constexpr (kI >= 0 && kJ >= 0 && kK >= 0) {
      constexpr double kFactor = kTerm.coefficient * factorial(kI + kX) * factorial(kJ + kY) * factorial(kK + kZ) /
                                 (factorial(kI) * factorial(kJ) * factorial(kK));
      constexpr int kComponent = kTerm.component;
      Real monomial = 1;
      for_each_fixed<kI + kJ + kK>([&](auto n) { monomial *= r[n.value() < kI ? 0 : (n.value() < kI + kJ ? 1 : 2)]; });
      add(kComponent, static_cast<Real>(kFactor) * monomial);
    }
  });
}

}  // namespace assay::kernels::dft
