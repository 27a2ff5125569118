// A shell at A, projected on the harmonics of a sphere of radius r round a core potential at the origin.
//
// exp(-a |x - A|^2) projects on Y_lu as sqrt(4 pi (2l + 1)) f_l C_lu(A), with f_l = exp(-a (r^2 + A^2)) i_l(2arA) /
// A^l. A shell of degree L is C_Lm(d/dA) / (2a)^L of that Gaussian, so by Hobson's theorem, with D = (1 / A) d/dA, it
// gives
//   sum_j (D^(L-j) f_l) Q_j / (2a)^L,  Q_j = sum over |b| = j of (d^b C_Lm)(A) (d^b C_lu)(A) / b!.
// Only the first factor depends on r and the exponents, and only the second on m, u and the direction of A.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "kernels/api/dft_core_potential.hpp"
#include "kernels/math/bessel.hpp"
#include "kernels/math/harmonics.hpp"

namespace assay::kernels::dft {

/// exp(-x) is taken for zero beyond this.
inline constexpr double kNegligibleExponent = 40;

#ifdef __CUDACC__
static __device__ const HarmonicTable kDeviceHarmonics = kHarmonics;
#endif

/// For indices that are known only at run time.
ASSAY_INLINE const HarmonicTable& harmonic_table() {
#ifdef __CUDA_ARCH__
  return kDeviceHarmonics;
#else
  return kHarmonics;
#endif
}

/// A shell seen from a site.
struct ShellAtSite {
  const Shell& shell;
  const CorePotential& potential;
  Point position;
  double* table;  ///< Null where the potential does not reach the shell.
};

ASSAY_INLINE ShellAtSite shell_at_site(const CoreSites& sites, int site, int shell) {
  const std::int64_t offset = sites.table_offsets[std::int64_t{site} * sites.shell_count + shell];
  return {sites.shells[shell], sites.sites[site].potential,
          difference(sites.shells[shell].centre, sites.sites[site].centre),
          offset == CoreSites::kOutOfReach ? nullptr : sites.tables + offset};
}

/// The factors for one l. Product i has the radial factor D^(L+1-i) f_l, and the angular factors Q_(i-1) for the
/// projection and A Q_i + grad Q_(i-1) for its gradient.
class Projection {
 public:
  static constexpr int kValue = 3;  ///< The part that follows the three axes of the gradient.

  ASSAY_HD Projection(const ShellAtSite& at, int l)
      : products_(CorePotential::products(at.shell.l, l)),
        points_(at.potential.points),
        functions_(2 * at.shell.l + 1),
        harmonics_(2 * l + 1),
        table_(at.table + at.potential.table_size(at.shell.l, l)) {}

  [[nodiscard]] ASSAY_HD int products() const { return products_; }

  /// By node.
  [[nodiscard]] ASSAY_HD double* radial(int product) const { return table_ + std::int64_t{product} * points_; }

  /// By harmonic u.
  [[nodiscard]] ASSAY_HD double* angular(int product, int part, int m) const {
    return radial(products_) + std::int64_t{(product * 4 + part) * functions_ + m} * harmonics_;
  }

 private:
  int products_;
  int points_;
  int functions_;
  int harmonics_;
  double* table_;
};

/// D^k f_l / (2a)^k = exp(-a (r - A)^2) (2ar)^l sum_n binomial(k, n) (-1)^(k-n) (2a r^2)^n b_(l+n)(2arA).
ASSAY_HD inline void tabulate_radial(const ShellAtSite& at, int node) {
  const int degree = at.shell.l;
  const double r = at.potential.radii[node];
  const double distance = std::sqrt(dot(at.position, at.position));
  for (int l = 0; l < at.potential.projectors; ++l) {
    const Projection projection(at, l);
    for (int i = 0; i < projection.products(); ++i) projection.radial(i)[node] = 0;
  }
  for (int p = 0; p < at.shell.primitive_count; ++p) {
    const auto [a, coefficient] = at.shell.primitives[p];
    const double decay = a * (r - distance) * (r - distance);
    if (decay > kNegligibleExponent) break;
    std::array<double, kMaxProjectorL + kMaxOrbitalL + 2> bessel{};
    scaled_bessel(at.potential.projectors + degree, 2 * a * r * distance, bessel);
    double scale = coefficient * std::exp(-decay);
    for (int l = 0; l < at.potential.projectors; ++l, scale *= 2 * a * r) {
      const Projection projection(at, l);
      double factor = scale * 2 * a;
      for (int i = 0; i < projection.products(); ++i, factor /= 2 * a) {
        const int k = degree + 1 - i;
        double sum = 0;
        for (int n = k, binomial = 1; n >= 0; binomial = -binomial * n / (k - n + 1), --n)
          sum = sum * 2 * a * r * r + binomial * bessel[l + n];
        projection.radial(i)[node] += factor * sum;
      }
    }
  }
}

/// The derivative of C_lm at r, `orders` times along each axis.
ASSAY_HD inline double harmonic_derivative(int l, int m, const std::array<int, 3>& orders, const Point& r) {
  const HarmonicTable& table = harmonic_table();
  double sum = 0;
  for (int t = table.first[l]; t < table.first[l + 1]; ++t) {
    const HarmonicTerm& term = table.terms[t];
    if (term.component != m) continue;
    double value = term.coefficient;
    for (int axis = 0; axis < 3; ++axis) {
      for (int n = 0; n < orders[axis]; ++n) value *= term.powers[axis] - n;
      for (int n = orders[axis]; n < term.powers[axis]; ++n) value *= r[axis];
    }
    sum += value;
  }
  return sum;
}

/// The gradient of Q_j, and then Q_j.
ASSAY_HD inline std::array<double, 4> angular_factor(const ShellAtSite& at, int m, int l, int u, int j) {
  std::array<double, 4> q{};
  for (int x = 0; x <= j; ++x) {
    for (int y = 0; x + y <= j; ++y) {
      const std::array<int, 3> orders = {x, y, j - x - y};
      const double weight = 1 / (factorial(x) * factorial(y) * factorial(j - x - y));
      const double of_shell = weight * harmonic_derivative(at.shell.l, m, orders, at.position);
      const double of_sphere = harmonic_derivative(l, u, orders, at.position);
      q[Projection::kValue] += of_shell * of_sphere;
      ASSAY_NO_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        std::array<int, 3> raised = orders;
        ++raised[axis];
        q[axis] += weight * harmonic_derivative(at.shell.l, m, raised, at.position) * of_sphere +
                   of_shell * harmonic_derivative(l, u, raised, at.position);
      }
    }
  }
  return q;
}

ASSAY_HD inline void tabulate_angular(const ShellAtSite& at, int m, int l, int u) {
  const Projection projection(at, l);
  std::array<double, 4> before{};
  for (int i = 0; i < projection.products(); ++i) {
    const auto q = i + 1 < projection.products() ? angular_factor(at, m, l, u, i) : std::array<double, 4>{};
    for (int axis = 0; axis < 3; ++axis)
      projection.angular(i, axis, m)[u] = at.position[axis] * q[Projection::kValue] + before[axis];
    projection.angular(i, Projection::kValue, m)[u] = before[Projection::kValue];
    before = q;
  }
}

/// The items that fill a molecule's tables: for each site and shell, the radial nodes and then the pairs (m, lu).
struct ProjectionItems {
  static constexpr int kHarmonicCount = (kMaxProjectorL + 1) * (kMaxProjectorL + 1);

  static constexpr int per_shell(const CoreSites& sites) {
    return sites.most_points + (2 * kMaxOrbitalL + 1) * kHarmonicCount;
  }
  static constexpr std::int64_t count(const CoreSites& sites) {
    return std::int64_t{sites.site_count} * sites.shell_count * per_shell(sites);
  }

  ASSAY_HD void operator()(const CoreSites& sites, std::int64_t index) const {
    const auto pair = static_cast<int>(index / per_shell(sites));
    const auto item = static_cast<int>(index % per_shell(sites));
    const ShellAtSite at = shell_at_site(sites, pair / sites.shell_count, pair % sites.shell_count);
    if (at.table == nullptr || at.potential.projectors == 0) return;
    if (item < at.potential.points) tabulate_radial(at, item);
    if (item < sites.most_points) return;
    const int m = (item - sites.most_points) / kHarmonicCount;
    const int harmonic = (item - sites.most_points) % kHarmonicCount;
    int l = 0;
    while ((l + 1) * (l + 1) <= harmonic) ++l;
    if (m <= 2 * at.shell.l && l < at.potential.projectors) tabulate_angular(at, m, l, harmonic - l * l);
  }
};

}  // namespace assay::kernels::dft
