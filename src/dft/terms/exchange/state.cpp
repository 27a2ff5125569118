#include "dft/terms/exchange/state.hpp"

#include <algorithm>

#include "chem/elements.hpp"
#include "kernels/math/harmonics.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

/// Calls visit(shell, function, auxiliary primitive, term) for each term of each primitive of each auxiliary function.
template <typename Visit>
void for_each_primitive(const FitPlan& plan, const Visit& visit) {
  for (const FitShell& shell : plan.shells) {
    const auto* first = kHarmonics.terms.data() + kHarmonics.first.at(shell.l);
    const auto* end = kHarmonics.terms.data() + kHarmonics.first.at(shell.l + 1);
    for (int m = 0; m <= 2 * shell.l; ++m) {
      const auto* last = std::find_if(first, end, [&](const HarmonicTerm& term) { return term.component != m; });
      for (int n = 0; n < shell.run.count; ++n) {
        visit(shell, shell.first_function + m, plan.aux.primitives[shell.run.first_primitive + n],
              std::span(first, last));
      }
      first = last;
    }
  }
}

FitFunctions place_functions(const FitPlan& plan, const AuxPrimitive* primitives, Layout& layout) {
  std::vector<AuxRun> runs;
  std::vector<double> multipoles;
  AuxSet::Ranges ranges{};
  for_each_primitive(plan, [&](const FitShell& shell, int function, const AuxPrimitive& member, auto terms) {
    const auto first = static_cast<int>(multipoles.size());
    if (function == std::ssize(runs)) {
      runs.push_back(shell.run);
      runs.back().first_monomial = first;
      std::fill(ranges.begin() + shell.l + 1, ranges.end(), function + 1);
    }
    multipoles.resize(first + monomials_of_degree(shell.l));
    for (const HarmonicTerm& term : terms)
      multipoles[first + index_in_degree(term.powers[1], term.powers[2])] = member.strength * term.coefficient;
  });
  return {layout.table(runs), primitives, layout.table(multipoles), ranges};
}

void place_function_gaussians(const FitPlan& plan, Exchange& exchange, Layout& layout) {
  HermitePlan classes;
  for (int l = 0; l <= kMaxAuxiliaryL; ++l) classes.add_class(l, plan.gaussians.classes.at(l).count * (2 * l + 1));
  std::vector<HermiteGaussian> gaussians;
  std::vector<int> rows;
  std::vector<double> density(classes.coefficients);
  for_each_primitive(plan, [&](const FitShell& shell, int function, const AuxPrimitive& member, auto terms) {
    const HermiteClass& members = classes.classes.at(shell.l);
    for (const HarmonicTerm& term : terms) {
      const auto [i, j, k] = term.powers;
      density[members.offset + std::int64_t{graded_index(i, j, k)} * members.count + std::ssize(gaussians) -
              members.first] =
          -member.strength * term.coefficient * factorial(i) * factorial(j) * factorial(k) / (1 << shell.l);
    }
    gaussians.push_back({shell.run.centre, member.width});
    rows.push_back(function);
  });
  exchange.function_gaussians = {layout.table(gaussians), layout.table(density),
                                 layout.array<double>(classes.coefficients), classes.count, classes.classes};
  exchange.function_rows = layout.table(rows);
}

/// Whole groups of auxiliary primitives, with up to `width` monomials in a slice.
std::vector<AuxSlice> slices_of(const FitPlan& plan, int width) {
  const auto start_of = [&](int group) {
    return group < std::ssize(plan.aux.groups) ? plan.aux.groups[group].first_monomial : plan.aux.monomials;
  };
  const auto shell_at = [&](int monomial) {
    const auto before = [&](const FitShell& shell) { return shell.run.first_monomial < monomial; };
    return static_cast<int>(std::ranges::partition_point(plan.shells, before) - plan.shells.begin());
  };
  std::vector<AuxSlice> slices;
  for (int first = 0, last = 0; first < std::ssize(plan.aux.groups); first = last) {
    while (last < std::ssize(plan.aux.groups) && start_of(last + 1) - start_of(first) <= width) ++last;
    slices.push_back({.first_group = first,
                      .last_group = last,
                      .first_shell = shell_at(start_of(first)),
                      .last_shell = shell_at(start_of(last)),
                      .first_monomial = start_of(first),
                      .width = Matrix{nullptr, start_of(last) - start_of(first)}.stride()});
  }
  return slices;
}

void place_coarse_fit(const MoleculePlan& plan, const SummedExchange& sum, Exchange& exchange, Layout& layout) {
  const FitPlan& basis = plan.fits.coarse;
  const int stored = exchange.memory.stored_coarse_columns;
  exchange.coarse_basis = basis.place(layout);
  exchange.coarse_fit = {.fraction = sum.fraction,
                         .metric = {sum.operators, basis.functions, layout},
                         .functions = place_functions(basis, exchange.coarse_basis.aux.primitives, layout),
                         .pattern = plan.patterns.coarse.place(layout),
                         .stored_columns = stored,
                         .factor_applied = stored == basis.padded_functions()};
}

/// The auxiliary functions are ordered by l, so the leading columns of a triangular U are the fit with those up to any
/// l. Heavy elements need all, and so does an open shell to decide between its close states.
int columns_up_to(int l, const MoleculePlan& plan) {
  constexpr int kArgon = 18;
  const FitPlan& fit = plan.fits.full;
  const auto end = std::ranges::upper_bound(fit.shells, l, {}, &FitShell::l);
  const bool light = std::ranges::all_of(plan.molecule.numbers, [](int z) { return chem::element_of(z) <= kArgon; });
  if (!light || plan.occupied.size() > 1 || end == fit.shells.end()) return fit.padded_functions();
  return Matrix{nullptr, end->first_function}.stride();
}

}  // namespace

Exchange::Exchange(const MoleculePlan& plan, const ElementTables& tables, const System& system,
                   const ExchangeMemory& chosen, Layout& layout)
    : memory(chosen), work(layout.buffer<double>(memory.work)) {
  const FitFunctions functions = place_functions(plan.fits.full, system.fit.aux.primitives, layout);
  const PairPattern pattern = plan.patterns.full.place(layout);
  for (const ExchangeTerm& term : tables.exchange_terms()) {
    const int stored = memory.stored_columns.at(fits.size());
    fits.push_back({.fraction = term.fraction,
                    .metric = system.metrics.at(term.metric),
                    .functions = functions,
                    .pattern = pattern,
                    .stored_columns = stored,
                    .factor_applied = !memory.has_coarse_fit,
                    .coarse_columns = columns_up_to(3, plan),
                    .guess_columns = columns_up_to(1, plan)});
    if (!memory.has_coarse_fit && tables.has_coarse_grid())
      fits.back().rounded_tensor = layout.buffer<float>(pattern.rows * stored);
  }
  if (memory.has_coarse_fit) place_coarse_fit(plan, tables.summed_exchange(), *this, layout);
  // store_tensor() needs the scratch buffer's size after each tensor.
  for (ExchangeFit& fit : fits) fit.tensor = layout.buffer<double>(fit.pattern.rows * fit.stored_columns);
  if (coarse_fit) coarse_fit->tensor = layout.buffer<double>(coarse_fit->pattern.rows * coarse_fit->stored_columns);
  scratch = layout.buffer<double>(memory.scratch);
  if (!plan.forces) return;
  slices = slices_of(plan.fits.full, memory.gradient_width);
  elements = plan.element_gaussians.place(layout);
  element_rows = layout.array<int>(elements.count);
  place_function_gaussians(plan.fits.full, *this, layout);
}

}  // namespace assay::dft
