// What is computed per auxiliary shell: the Coulomb metric, and the passage between its functions and its sources.
// An auxiliary primitive is C_lm(d/dA) exp(-q (r - A)^2) / (2q)^l, a derivative of a plain Gaussian.
#pragma once

#include "kernels/api/dft_integrals.hpp"
#include "kernels/math/multipole.hpp"
#include "kernels/math/primitive_pair.hpp"

namespace assay::kernels::dft {

/// (P|Q) for the functions of two shells; `index` counts over the whole square, of which the lower half is computed.
template <int kMaxL>
ASSAY_INLINE void metric_block(const IntegralTables& tables, const Metric& task, std::int64_t index) {
  const auto row = static_cast<int>(index / task.fit.shell_count);
  const auto column = static_cast<int>(index % task.fit.shell_count);
  if (column > row) return;
  const FitShell a = task.fit.shells[row];
  const FitShell b = task.fit.shells[column];
  const int order = a.l + b.l;
  const Point r = difference(a.run.centre, b.run.centre);
  const double s = dot(r, r);

  double far[2 * kMaxL + 1];
  double radial[2 * kMaxL + 1];
  double contracted[2 * kMaxL + 1][1] = {};
  point_kernel(0, order, s, far);
  for (int i = 0; i < a.run.count; ++i) {
    for (int j = 0; j < b.run.count; ++j) {
      const Source p = task.fit.sources.sources[a.run.first_source + i];
      const Source q = task.fit.sources.sources[b.run.first_source + j];
      gaussian_kernel(tables, 0, order, s, p.width + q.width + task.interaction.extra_width, far, radial);
      for (int n = 0; n <= order; ++n) contracted[n][0] += p.strength * q.strength * radial[n];
    }
  }
  double series[monomials_up_to(2 * kMaxL)];
  sum_series(order, Fixed<0>{}, r, contracted, series);
  const double scale = (b.l % 2 == 0 ? 1 : -1) * task.interaction.weight / (1 << order);
  for_each_monomial(order, [&](int i, int j, int k) {
    series[graded_index(i, j, k)] *= scale * factorial(i) * factorial(j) * factorial(k);
  });

  const HarmonicTable& harmonics = tables.harmonics;
  for (int first = harmonics.first[a.l], last = first; first < harmonics.first[a.l + 1]; first = last) {
    const int component = harmonics.terms[first].component;
    double sums[2 * kMaxL + 1] = {};
    for (; last < harmonics.first[a.l + 1] && harmonics.terms[last].component == component; ++last) {
      const HarmonicTerm& p = harmonics.terms[last];
      for (int term = harmonics.first[b.l]; term < harmonics.first[b.l + 1]; ++term) {
        const HarmonicTerm& q = harmonics.terms[term];
        const int at = graded_index(p.powers[0] + q.powers[0], p.powers[1] + q.powers[1], p.powers[2] + q.powers[2]);
        sums[q.component] += p.coefficient * q.coefficient * series[at];
      }
    }
    for (int m = 0; m <= 2 * b.l; ++m) task.out(a.first_function + component, b.first_function + m) += sums[m];
  }
}

/// Turns the moments of a shell's sources into its projections, and clears them.
ASSAY_INLINE void collect_projection(const IntegralTables& tables, const Coulomb& task, int index) {
  const FitShell shell = task.fit.shells[index];
  const int monomials = monomials_of_degree(shell.l);
  double* moments = task.fit.sources.moments + shell.run.first_monomial;
  double sums[2 * kMaxAuxiliaryL + 1] = {};
  for (int source = 0; source < shell.run.count; ++source, moments += monomials) {
    for (int term = tables.harmonics.first[shell.l]; term < tables.harmonics.first[shell.l + 1]; ++term) {
      const HarmonicTerm& p = tables.harmonics.terms[term];
      sums[p.component] += p.coefficient * moments[index_in_degree(p.powers[1], p.powers[2])];
    }
    for (int monomial = 0; monomial < monomials; ++monomial) moments[monomial] = 0;
  }
  for (int m = 0; m <= 2 * shell.l; ++m) task.projection[shell.first_function + m] = sums[m];
}

/// Turns a shell's fit coefficients into the multipoles of its sources.
ASSAY_INLINE void spread_shell(const IntegralTables& tables, const FitSet& fit, int index, const double* coefficients,
                               double* multipoles) {
  const FitShell shell = fit.shells[index];
  const int monomials = monomials_of_degree(shell.l);
  double polynomial[monomials_of_degree(kMaxAuxiliaryL)] = {};
  for (int term = tables.harmonics.first[shell.l]; term < tables.harmonics.first[shell.l + 1]; ++term) {
    const HarmonicTerm& p = tables.harmonics.terms[term];
    polynomial[index_in_degree(p.powers[1], p.powers[2])] +=
        p.coefficient * coefficients[shell.first_function + p.component];
  }
  multipoles += shell.run.first_monomial;
  for (int source = 0; source < shell.run.count; ++source, multipoles += monomials) {
    const double strength = fit.sources.sources[shell.run.first_source + source].strength;
    for (int monomial = 0; monomial < monomials; ++monomial) multipoles[monomial] = strength * polynomial[monomial];
  }
}

/// Writes minus the fitted density as clouds. The sources are pulled by the true density less the fitted one, since
/// the Coulomb energy is (true|fit) - (fit|fit) / 2.
ASSAY_INLINE void place_fit_clouds(const FitSet& fit, int index) {
  const FitShell shell = fit.shells[index];
  const int monomials = monomials_of_degree(shell.l);
  const double* multipoles = fit.sources.multipoles + shell.run.first_monomial;
  for (int n = 0; n < shell.run.count; ++n, multipoles += monomials) {
    const int source = shell.run.first_source + n;
    fit.clouds.clouds[source] = {shell.run.centre, fit.sources.sources[source].width};
    const CloudPlace place(fit.clouds, shell.l, source);
    for_each_monomial(shell.l, [&](int i, int j, int k) {
      fit.clouds.density[place[graded_index(i, j, k)]] =
          -multipoles[index_in_degree(j, k)] * factorial(i) * factorial(j) * factorial(k) / (1 << shell.l);
    });
  }
}

}  // namespace assay::kernels::dft
