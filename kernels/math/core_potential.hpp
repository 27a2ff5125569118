// The integrals of core potentials over one pair of shells: the matrix elements, or their gradient in the first shell.
// The projected part is a radial quadrature over tabulated projections, and the local part a sum of three-centre
// overlaps by Obara and Saika's recursion, J. Chem. Phys. 84, 3963 (1986).
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "kernels/math/core_projection.hpp"
#include "kernels/math/exact_sum.hpp"

namespace assay::kernels::dft {

ASSAY_INLINE double weighted_dot(const double* weights, const double* a, const double* b, int count) {
  double sum = 0;
  for (int n = 0; n < count; ++n) sum += weights[n] * a[n] * b[n];
  return sum;
}

/// Calls add(m, n, part, value) for the terms of <a_m| U_l P_l |b_n>, or of the three parts of its gradient.
template <bool kGradient, typename Add>
ASSAY_HD void for_each_projected_term(const ShellAtSite& a, const ShellAtSite& b, int l, const Add& add) {
  constexpr int kFirstPart = kGradient ? 0 : Projection::kValue;
  constexpr int kLastPart = kGradient ? 2 : Projection::kValue;
  const Projection left(a, l);
  const Projection right(b, l);
  const double* weights = a.potential.weights + std::int64_t{l} * a.potential.points;
  for (int i = kGradient ? 0 : 1; i < left.products(); ++i) {
    for (int j = 1; j < right.products(); ++j) {
      const double radial = weighted_dot(weights, left.radial(i), right.radial(j), a.potential.points);
      for (int m = 0; m <= 2 * a.shell.l; ++m) {
        for (int n = 0; n <= 2 * b.shell.l; ++n) {
          for (int part = kFirstPart; part <= kLastPart; ++part) {
            double angular = 0;
            for (int u = 0; u <= 2 * l; ++u)
              angular += left.angular(i, part, m)[u] * right.angular(j, Projection::kValue, n)[u];
            add(m, n, part, radial * angular);
          }
        }
      }
    }
  }
}

/// The means of (x - A)^i (x - B)^j under a Gaussian of exponent p at P.
class AxisMoments {
 public:
  ASSAY_HD void fill(int highest_i, int highest_j, double p_less_a, double p_less_b, double variance) {
    for (int i = 0; i <= highest_i; ++i) {
      means_[i][0] = i == 0 ? 1 : p_less_a * means_[i - 1][0] + variance * times(i - 1, i - 2, 0);
      for (int j = 0; j < highest_j; ++j)
        means_[i][j + 1] = p_less_b * means_[i][j] + variance * (times(i, i - 1, j) + times(j, i, j - 1));
    }
  }

  [[nodiscard]] ASSAY_HD double operator()(int i, int j) const { return means_[i][j]; }

  /// With (x - A)^i exp(-a (x - A)^2) differentiated by A.
  [[nodiscard]] ASSAY_HD double derivative(int i, int j, double a) const {
    return 2 * a * means_[i + 1][j] - times(i, i - 1, j);
  }

 private:
  [[nodiscard]] ASSAY_HD double times(int factor, int i, int j) const { return factor > 0 ? factor * means_[i][j] : 0; }

  std::array<std::array<double, kMaxOrbitalL + 1>, kMaxOrbitalL + 2> means_{};
};

/// Turns the moments of one product of three Gaussians into terms between solid harmonics.
template <bool kGradient, typename Add>
ASSAY_HD void for_each_overlap_term(int l_a, int l_b, const std::array<AxisMoments, 3>& moments, double exponent_a,
                                    double scale, const Add& add) {
  const HarmonicTable& table = harmonic_table();
  for (int s = table.first[l_a]; s < table.first[l_a + 1]; ++s) {
    for (int t = table.first[l_b]; t < table.first[l_b + 1]; ++t) {
      const HarmonicTerm& left = table.terms[s];
      const HarmonicTerm& right = table.terms[t];
      const double factor = scale * left.coefficient * right.coefficient;
      Point plain{};
      for (int axis = 0; axis < 3; ++axis) plain[axis] = moments[axis](left.powers[axis], right.powers[axis]);
      if constexpr (kGradient) {
        for (int axis = 0; axis < 3; ++axis) {
          const double derived = moments[axis].derivative(left.powers[axis], right.powers[axis], exponent_a);
          add(left.component, right.component, axis, factor * derived * plain[(axis + 1) % 3] * plain[(axis + 2) % 3]);
        }
      } else {
        add(left.component, right.component, Projection::kValue, factor * plain[0] * plain[1] * plain[2]);
      }
    }
  }
}

/// As for_each_projected_term(), for <a_m| U_local |b_n>.
template <bool kGradient, typename Add>
ASSAY_HD void for_each_local_term(const ShellAtSite& a, const ShellAtSite& b, const Add& add) {
  const Point apart = difference(a.position, b.position);
  std::array<AxisMoments, 3> moments;
  for (int i = 0; i < a.shell.primitive_count; ++i) {
    for (int j = 0; j < b.shell.primitive_count; ++j) {
      const Primitive first = a.shell.primitives[i];
      const Primitive second = b.shell.primitives[j];
      const double mutual = first.exponent * second.exponent * dot(apart, apart);
      const double central =
          first.exponent * dot(a.position, a.position) + second.exponent * dot(b.position, b.position);
      for (int k = 0; k < a.potential.local_count; ++k) {
        const Primitive third = a.potential.local[k];
        const double p = first.exponent + second.exponent + third.exponent;
        if (mutual + third.exponent * central > kNegligibleExponent * p) continue;
        const double width = 1 / p;
        for (int axis = 0; axis < 3; ++axis) {
          const double centre = (first.exponent * a.position[axis] + second.exponent * b.position[axis]) * width;
          moments[axis].fill(a.shell.l + (kGradient ? 1 : 0), b.shell.l, centre - a.position[axis],
                             centre - b.position[axis], width / 2);
        }
        const double scale = first.coefficient * second.coefficient * third.coefficient * std::numbers::pi * width *
                             std::sqrt(std::numbers::pi * width) *
                             std::exp(-(mutual + third.exponent * central) * width);
        for_each_overlap_term<kGradient>(a.shell.l, b.shell.l, moments, first.exponent, scale, add);
      }
    }
  }
}

template <bool kGradient, typename Add>
ASSAY_HD void for_each_core_term(const ShellAtSite& a, const ShellAtSite& b, const Add& add) {
  if (a.table == nullptr || b.table == nullptr) return;
  for (int l = 0; l < a.potential.projectors; ++l) for_each_projected_term<kGradient>(a, b, l, add);
  for_each_local_term<kGradient>(a, b, add);
}

/// One item for each pair of shells, which alone writes its block.
struct CoreMatrixItems {
  static constexpr std::int64_t count(const CoreMatrix& task) {
    return std::int64_t{task.sites.shell_count} * task.sites.shell_count;
  }

  ASSAY_HD void operator()(const CoreMatrix& task, std::int64_t index) const {
    const CoreSites& sites = task.sites;
    const auto a = static_cast<int>(index / sites.shell_count);
    const auto b = static_cast<int>(index % sites.shell_count);
    if (b > a) return;
    std::array<std::array<double, 2 * kMaxOrbitalL + 1>, 2 * kMaxOrbitalL + 1> block{};
    for (int site = 0; site < sites.site_count; ++site) {
      for_each_core_term<false>(shell_at_site(sites, site, a), shell_at_site(sites, site, b),
                                [&](int m, int n, int /*part*/, double value) { block[m][n] += value; });
    }
    const Shell& row = sites.shells[a];
    const Shell& column = sites.shells[b];
    for (int m = 0; m <= 2 * row.l; ++m) {
      for (int n = 0; n <= 2 * column.l; ++n)
        task.half(row.first_function + m, column.first_function + n) += (a == b ? 0.5 : 1) * block[m][n];
    }
  }
};

/// One item for each ordered pair of shells. The site takes minus the gradient of the first shell's atom.
struct CoreGradientItems {
  static constexpr std::int64_t count(const CoreGradient& task) {
    return std::int64_t{task.sites.shell_count} * task.sites.shell_count;
  }

  ASSAY_HD void operator()(const CoreGradient& task, std::int64_t index) const {
    const CoreSites& sites = task.sites;
    for (int site = 0; site < sites.site_count; ++site) {
      const ShellAtSite a = shell_at_site(sites, site, static_cast<int>(index / sites.shell_count));
      const ShellAtSite b = shell_at_site(sites, site, static_cast<int>(index % sites.shell_count));
      if (a.shell.atom == sites.sites[site].atom) continue;
      Point gradient{};
      for_each_core_term<true>(a, b, [&](int m, int n, int axis, double value) {
        gradient[axis] += 2 * value * task.density(a.shell.first_function + m, b.shell.first_function + n);
      });
      for (int axis = 0; axis < 3; ++axis) {
        if (gradient[axis] == 0) continue;
        add_exact<Resolution::kGradient>(task.gradient[3 * a.shell.atom + axis], gradient[axis]);
        add_exact<Resolution::kGradient>(task.gradient[3 * sites.sites[site].atom + axis], -gradient[axis]);
      }
    }
  }
};

}  // namespace assay::kernels::dft
