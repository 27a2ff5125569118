// What is computed per auxiliary shell: the Coulomb metric, and the passage between its functions and its auxiliary
// primitives. An auxiliary primitive is C_lm(d/dA) exp(-q (r - A)^2) / (2q)^l, a derivative of a plain Gaussian.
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
      const AuxPrimitive p = task.fit.aux.primitives[a.run.first_primitive + i];
      const AuxPrimitive q = task.fit.aux.primitives[b.run.first_primitive + j];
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

/// Turns the moments of a shell's auxiliary primitives into its projections, and clears them.
ASSAY_INLINE void collect_projection(const IntegralTables& tables, const Coulomb& task, int index) {
  const FitShell shell = task.fit.shells[index];
  const int monomials = monomials_of_degree(shell.l);
  double* moments = task.fit.aux.moments + shell.run.first_monomial;
  double sums[2 * kMaxAuxiliaryL + 1] = {};
  for (int member = 0; member < shell.run.count; ++member, moments += monomials) {
    for (int term = tables.harmonics.first[shell.l]; term < tables.harmonics.first[shell.l + 1]; ++term) {
      const HarmonicTerm& p = tables.harmonics.terms[term];
      sums[p.component] += p.coefficient * moments[index_in_degree(p.powers[1], p.powers[2])];
    }
    for (int monomial = 0; monomial < monomials; ++monomial) moments[monomial] = 0;
  }
  for (int m = 0; m <= 2 * shell.l; ++m) task.projection[shell.first_function + m] = sums[m];
}

/// Turns a shell's fit coefficients into the multipoles of its auxiliary primitives.
template <typename Real>
ASSAY_INLINE void spread_shell(const IntegralTables& tables, const FitSet& fit, int index, const double* coefficients,
                               Real* multipoles) {
  const FitShell shell = fit.shells[index];
  const int monomials = monomials_of_degree(shell.l);
  double polynomial[monomials_of_degree(kMaxAuxiliaryL)] = {};
  for (int term = tables.harmonics.first[shell.l]; term < tables.harmonics.first[shell.l + 1]; ++term) {
    const HarmonicTerm& p = tables.harmonics.terms[term];
    polynomial[index_in_degree(p.powers[1], p.powers[2])] +=
        p.coefficient * coefficients[shell.first_function + p.component];
  }
  multipoles += shell.run.first_monomial;
  for (int member = 0; member < shell.run.count; ++member, multipoles += monomials) {
    const double strength = fit.aux.primitives[shell.run.first_primitive + member].strength;
    for (int monomial = 0; monomial < monomials; ++monomial)
      multipoles[monomial] = static_cast<Real>(strength * polynomial[monomial]);
  }
}

ASSAY_INLINE void spread_shell(const IntegralTables& tables, const Coulomb& task, int index) {
  with_real(task.in_floats, [&]<typename Real>(Real) {
    spread_shell(tables, task.fit, index, task.coefficients, reinterpret_cast<Real*>(task.fit.aux.multipoles));
  });
}

/// Writes minus the fitted density as Hermite Gaussians. The auxiliary primitives feel the true density less
/// the fitted one, since the Coulomb energy is (true|fit) - (fit|fit) / 2.
ASSAY_INLINE void place_fit_gaussians(const FitSet& fit, int index) {
  const FitShell shell = fit.shells[index];
  const int monomials = monomials_of_degree(shell.l);
  const double* multipoles = fit.aux.multipoles + shell.run.first_monomial;
  for (int n = 0; n < shell.run.count; ++n, multipoles += monomials) {
    const int member = shell.run.first_primitive + n;
    fit.gaussians.gaussians[member] = {shell.run.centre, fit.aux.primitives[member].width};
    const HermiteIndex place(fit.gaussians, shell.l, member);
    for_each_monomial(shell.l, [&](int i, int j, int k) {
      fit.gaussians.density[place[graded_index(i, j, k)]] =
          -multipoles[index_in_degree(j, k)] * factorial(i) * factorial(j) * factorial(k) / (1 << shell.l);
    });
  }
}

}  // namespace assay::kernels::dft
