#include "dft/terms/exchange_layout.hpp"

#include <algorithm>

#include "kernels/math/harmonics.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

/// Offsets within a buffer stay below 2^31.
constexpr std::int64_t kLargestBuffer = std::int64_t{3} << 29;

std::int64_t size_per_orbital(const MoleculePlan& plan) {
  return std::int64_t{Matrix{nullptr, plan.functions}.stride()} *
         std::max(plan.padded_fit_functions(), plan.fit_aux.monomials);
}

std::vector<int> monomial_starts(const AuxPlan& aux) {
  std::vector<int> starts;
  starts.reserve(aux.groups.size() + 1);
  for (const AuxRun& group : aux.groups) starts.push_back(group.first_monomial);
  starts.push_back(aux.monomials);
  return starts;
}

/// One orbital, the narrowest slice of integrals, or the widest group of auxiliary primitives for all pairs of
/// functions.
std::int64_t least_buffer(const MoleculePlan& plan) {
  const std::vector<int> starts = monomial_starts(plan.fit_aux);
  int widest = Matrix::kPadding;
  for (std::size_t n = 1; n < starts.size(); ++n) widest = std::max(widest, starts[n] - starts[n - 1]);
  return std::max(size_per_orbital(plan), std::int64_t{plan.functions} * plan.functions * widest);
}

/// Calls visit(shell, function, auxiliary primitive, term) for each term of each primitive of each auxiliary function.
template <typename Visit>
void for_each_primitive(const MoleculePlan& plan, const Visit& visit) {
  for (const FitShell& shell : plan.fit_shells) {
    const auto* first = kHarmonics.terms.data() + kHarmonics.first.at(shell.l);
    const auto* end = kHarmonics.terms.data() + kHarmonics.first.at(shell.l + 1);
    for (int m = 0; m <= 2 * shell.l; ++m) {
      const auto* last = std::find_if(first, end, [&](const HarmonicTerm& term) { return term.component != m; });
      for (int n = 0; n < shell.run.count; ++n) {
        visit(shell, shell.first_function + m, plan.fit_aux.primitives[shell.run.first_primitive + n],
              std::span(first, last));
      }
      first = last;
    }
  }
}

FitFunctions place_functions(const MoleculePlan& plan, const AuxPrimitive* primitives, Layout& layout) {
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

void place_function_gaussians(const MoleculePlan& plan, Exchange& exchange, Layout& layout) {
  HermitePlan classes;
  for (int l = 0; l <= kMaxAuxiliaryL; ++l)
    classes.add_class(l, plan.fit_gaussians.classes.at(l).count * (2 * l + 1), 0);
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

}  // namespace

ExchangeMemory ExchangeMemory::ample(const MoleculePlan& plan) {
  constexpr std::int64_t kForFewSlices = std::int64_t{1} << 24;
  constexpr std::int64_t kLargestAmpleBuffer = std::int64_t{1} << 28;
  const std::int64_t all_orbitals = size_per_orbital(plan) * plan.occupied.front();
  const std::int64_t one_slice = std::int64_t{plan.functions} * plan.functions * plan.fit_aux.monomials;
  return {true, std::max({least_buffer(plan), std::min(all_orbitals, kLargestAmpleBuffer),
                          std::min(one_slice, kForFewSlices)})};
}

ExchangeMemory ExchangeMemory::direct(const MoleculePlan& plan, std::int64_t bytes) {
  const std::int64_t fitting =
      bytes / 2 / Arena::kAlignment * Arena::kAlignment / static_cast<std::int64_t>(sizeof(double));
  return {false, std::max(least_buffer(plan),
                          std::min({fitting, size_per_orbital(plan) * plan.occupied.front(), kLargestBuffer}))};
}

Exchange::Exchange(const MoleculePlan& plan, const ElementTables& tables, const ExchangeMemory& chosen,
                   const AuxPrimitive* primitives, Layout& layout)
    : memory(chosen),
      functions(place_functions(plan, primitives, layout)),
      group_monomials(monomial_starts(plan.fit_aux)) {
  for (const ExchangeTerm& term : tables.exchange_terms()) {
    fits.push_back({term, memory.stored
                              ? layout.array<double>(packed_pairs(plan.functions) * plan.padded_fit_functions())
                              : nullptr});
  }
  for (double*& buffer : buffers) buffer = layout.array<double>(memory.buffer_size);
  if (!plan.forces) return;
  elements = plan.element_gaussians.place(layout);
  element_rows = layout.array<int>(elements.count);
  place_function_gaussians(plan, *this, layout);
  metric_weights = layout.array<double>(std::int64_t{plan.fit_functions} * plan.fit_aux.monomials);
}

}  // namespace assay::dft
