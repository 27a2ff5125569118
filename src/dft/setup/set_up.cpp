#include "dft/setup/set_up.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "dft/scf/transform.hpp"
#include "dft/setup/inverse_root.hpp"
#include "dft/terms/term.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

constexpr double kLeastOverlapEigenvalue = 1e-6;
constexpr double kLeastMetricEigenvalue = 1e-7;

const Matrix& scratch(const System& system, int index) { return system.channels.front().scratch.at(index); }

Combination symmetrised(const Matrix& out, const Matrix& half) {
  return {.out = out, .terms = {Term{half.data, 1}, Term{half.data, 1, true}}};
}

/// The long-range metric is singular to rounding, where a Cholesky factorisation may succeed by luck.
bool is_long_range(const MetricFactor& metric) { return metric.operators.front().extra_width > 0; }

void add_one_electron(DeviceQueue& queue, const EnergyTerms& terms, Systems systems) {
  queue.integrals().one_electron(tasks_of(systems, [](const System& system) {
    return OneElectron{system.pairs, system.nuclei, scratch(system, 0), system.half_core()};
  }));
  for (const auto& term : terms) term->add_to_core(systems);
  std::vector<AtomicGuess> guesses;
  for (const System* system : systems) {
    double spin = system->restricted() ? 0 : 0.5;
    for (const Channel& channel : system->channels) {
      guesses.push_back(
          {system->atom_densities, system->atom_count, channel.density, system->electrons_per_orbital() / 2, spin});
      spin = -spin;
    }
  }
  queue.integrals().guess(guesses);
}

/// The parts of an operator add to the same matrix, and so take turns.
void add_metrics(DeviceQueue& queue, const std::vector<std::pair<const System*, const MetricFactor*>>& metrics) {
  for (std::size_t part = 0; part < 2; ++part) {
    std::vector<Metric> tasks;
    for (const auto& [system, metric] : metrics) {
      if (part < metric->operators.size()) tasks.push_back({system->fit, metric->factor, metric->operators[part]});
    }
    queue.integrals().metric(tasks);
  }
}

// X = L^-T spans the same orbitals as PySCF's eigenvectors unless one of those is dropped, which is when the Cholesky
// factorisation of S - 1e-6 fails.
void factorise(DeviceQueue& queue, Systems systems) {
  std::vector<std::pair<const System*, const MetricFactor*>> metrics;
  std::vector<Combination> matrices;
  std::vector<InverseCholesky> factors;
  for (const System* system : systems) {
    const Matrix& shifted = scratch(*system, 2);
    matrices.push_back(symmetrised(system->core, system->half_core()));
    for (const Matrix& copy : {system->overlap, system->orthonormal, shifted})
      matrices.push_back(symmetrised(copy, scratch(*system, 0)));
    matrices.back().shift = -kLeastOverlapEigenvalue;
    matrices.back().shifted = system->functions;
    factors.push_back({system->orthonormal, system->cholesky_scratch[0], &system->scalars->overlap_singular});
    factors.push_back({shifted, system->cholesky_scratch[1], &system->scalars->overlap_singular});
    for (std::size_t n = 0; n < system->metrics.size(); ++n) {
      const MetricFactor& metric = system->metrics[n];
      if (is_long_range(metric)) continue;
      metrics.emplace_back(system, &metric);
      factors.push_back({metric.factor, metric.cholesky_scratch, &system->scalars->metric_singular.at(n)});
    }
  }
  queue.enter(Stage::kMetric);
  add_metrics(queue, metrics);
  queue.enter(Stage::kFactorisation);
  queue.matrices().combine(matrices);
  queue.matrices().invert_cholesky(factors);
  queue.matrices().combine(tasks_of(
      systems, [](const System& system) { return transposed(system.orthonormal_transposed, system.orthonormal); }));
  std::vector<DotProduct> traces;
  for (const System* system : systems) {
    const auto add = [&](std::span<double> parts, const Matrix& x) {
      const std::int64_t count = x.elements() / std::ssize(parts);
      for (std::int64_t n = 0; n < std::ssize(parts); ++n)
        traces.push_back({&parts[n], x.data + n * count, x.data + n * count, count});
    };
    add({&system->scalars->inverse_overlap_trace, 1}, system->orthonormal);
    add(system->scalars->inverse_metric_trace, system->metrics.front().factor);
  }
  queue.matrices().dot(traces);
}

/// The overlap goes with the last metric, since both take about as many launches.
bool drop_dependent_functions(DeviceQueue& queue, System& system, const SystemScalars& scalars) {
  bool overlap_is_due = scalars.overlap_singular != 0;
  for (std::size_t n = system.metrics.size(); n-- > 0;) {
    MetricFactor& metric = system.metrics[n];
    const bool metric_is_due = scalars.metric_singular.at(n) != 0 || is_long_range(metric);
    if (!metric_is_due && !overlap_is_due) continue;
    queue.enter(Stage::kFactorisation);
    std::vector<InverseRoot> roots;
    if (overlap_is_due) {
      queue.matrices().combine(std::array{Combination{system.orthonormal, {Term{system.overlap.data, 1}}}});
      roots.push_back({system.orthonormal, kLeastOverlapEigenvalue});
    }
    if (metric_is_due) {
      queue.matrices().combine(std::array{Combination{.out = metric.factor}});
      add_metrics(queue, {{&system, &metric}});
      roots.push_back({metric.factor, kLeastMetricEigenvalue});
    }
    if (!find_inverse_roots(queue, roots)) return false;
    if (std::exchange(overlap_is_due, false)) {
      system.rank = roots.front().rank;
      system.inverse_overlap_trace = roots.front().inverse_trace;
      queue.matrices().combine(std::array{transposed(system.orthonormal_transposed, system.orthonormal)});
    }
    if (!metric_is_due) continue;
    metric.rank = roots.back().rank;
    metric.triangular = false;
  }
  return true;
}

}  // namespace

void set_up(DeviceQueue& queue, const EnergyTerms& terms, Systems systems) {
  if (systems.empty()) return;
  queue.enter(Stage::kOneElectron);
  add_one_electron(queue, terms, systems);
  factorise(queue, systems);
  for (const auto& term : terms) term->set_up(systems);
}

bool complete_set_up(DeviceQueue& queue, const EnergyTerms& terms, System& system, const SystemScalars& scalars) {
  system.inverse_overlap_trace = scalars.inverse_overlap_trace;
  const auto& parts = scalars.inverse_metric_trace;
  system.inverse_metric_trace =
      scalars.metric_singular[0] == 0 ? std::accumulate(parts.begin(), parts.end(), 0.0) : INFINITY;
  if (!drop_dependent_functions(queue, system, scalars)) return false;
  for (const auto& term : terms) term->complete_set_up(system);
  return true;
}

}  // namespace assay::dft
