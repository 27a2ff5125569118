// Density-fitted exact exchange. fit_work.hpp has the formulas, and memory.hpp the choice among them.
#include "dft/terms/term.hpp"

#include "dft/terms/exchange/fit_work.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

/// Keeps the coarse metric positive where its long-range part prevails.
constexpr double kCoarseMetricShift = 1e-7;

class ExactExchange final : public EnergyTerm {
 public:
  using EnergyTerm::EnergyTerm;

  [[nodiscard]] std::int64_t pool_bytes() const override { return std::int64_t{64} << 30; }

  std::any place(const MoleculePlan& plan, const System& system, std::int64_t spare_bytes, Layout& layout) override {
    return Exchange(plan, tables(), system, choose_exchange_memory(plan, tables().exchange_terms().size(), spare_bytes),
                    layout);
  }

  [[nodiscard]] Shortcuts shortcuts(const System& system) const override {
    const bool pays = state<Exchange>(system).coarse_fit.has_value();
    return {.coarse_level = pays, .incomplete_builds = pays};
  }

  void set_up(Systems systems) override {
    std::array<std::vector<Metric>, 2> parts;
    std::vector<Combination> shifts;
    std::vector<InverseCholesky> factors;
    for (const System* system : systems) {
      const Exchange& own = state<Exchange>(*system);
      if (!own.coarse_fit) continue;
      const MetricFactor& metric = own.coarse_fit->metric;
      for (std::size_t n = 0; n < metric.operators.size(); ++n)
        parts.at(n).push_back({own.coarse_basis, metric.factor, metric.operators[n]});
      shifts.push_back({.out = metric.factor, .shift = kCoarseMetricShift, .shifted = metric.factor.size});
      factors.push_back({metric.factor, metric.cholesky_scratch, own.scratch});
    }
    if (factors.empty()) return;
    queue().enter(Stage::kMetric);
    queue().matrices().combine(shifts);
    for (const std::vector<Metric>& part : parts) queue().integrals().metric(part);
    queue().enter(Stage::kFactorisation);
    queue().matrices().invert_cholesky(factors);
  }

  void complete_set_up(System& system) override {
    Exchange& own = state<Exchange>(system);
    for (std::size_t n = 0; n < own.fits.size(); ++n) {
      ExchangeFit& fit = own.fits[n];
      fit.metric = system.metrics.at(tables().exchange_terms()[n].metric);
      if (!fit.metric.triangular) fit.guess_columns = fit.coarse_columns = Matrix{nullptr, fit.metric.rank}.stride();
      work_on(queue(), system, fit).store_tensor();
    }
    if (own.coarse_fit) work_on(queue(), system, *own.coarse_fit).store_tensor();
  }

  /// A channel's energy is tr(D half_fock), while that holds nothing else.
  void begin_fock(FockRequests requests) override {
    std::vector<System*> systems;
    for (const FockRequest& request : requests) systems.push_back(request.system);
    queue().enter(Stage::kExchangeOrbitals);
    factor_densities(queue(), systems);
    std::vector<FockRequest> in_doubles;
    std::array<std::vector<RoundedExchange>, 4> turns;  // A molecule's fits and spins share its work buffer.
    for (const FockRequest& request : requests) {
      const std::vector<RoundedExchange> tasks = rounded_tasks(request);
      if (tasks.empty()) in_doubles.push_back(request);
      for (std::size_t n = 0; n < tasks.size(); ++n) turns.at(n).push_back(tasks[n]);
    }
    queue().enter(Stage::kExchangeRounded);
    for (const std::vector<RoundedExchange>& tasks : turns) {
      if (!tasks.empty()) queue().rounded_exchange()->add_matrices(tasks);
    }
    queue().side_by_side(in_doubles.size(),
                         [&](DeviceQueue& side, std::size_t n) { add_matrices(side, in_doubles[n]); });
    std::vector<DotProduct> traces;
    for (const FockRequest& request : requests) {
      double* energy = energies(*request.system);
      for (const Channel& channel : request.system->channels) {
        if (request.level == Level::kFull)
          traces.push_back({energy++, channel.density.data, channel.half_fock.data, channel.density.elements()});
      }
    }
    queue().matrices().dot(traces);
  }

  void add_gradient(GradientRequests requests) override {
    std::vector<System*> systems;
    std::vector<ElementGaussians> elements;
    for (const auto& [system, weighted] : requests) {
      const Exchange& own = state<Exchange>(*system);
      systems.push_back(system);
      elements.push_back({system->pairs, own.fits.front().pattern, own.elements, own.element_rows, system->gradient});
    }
    queue().enter(Stage::kExchangeOrbitals);
    factor_densities(queue(), systems);
    queue().enter(Stage::kExchangeGradient);
    queue().exchange().place_elements(elements);
    queue().side_by_side(systems.size(), [&](DeviceQueue& side, std::size_t n) {
      for (const ExchangeFit& fit : state<Exchange>(*systems[n]).fits) {
        for (const Channel& channel : systems[n]->channels) work_on(side, *systems[n], fit).add_gradient(channel);
      }
    });
    queue().enter(Stage::kThreeCentreGradient);
    queue().exchange().add_element_gradient(elements);
  }

 private:
  [[nodiscard]] FitWork work_on(DeviceQueue& queue, const System& system, const ExchangeFit& fit) const {
    return {queue, system, state<Exchange>(system), fit};
  }

  /// None if the build must be in doubles.
  [[nodiscard]] std::vector<RoundedExchange> rounded_tasks(const FockRequest& request) const {
    const System& system = *request.system;
    const Exchange& own = state<Exchange>(system);
    // The rounding has a bias, which only the difference between the levels takes out.
    if (request.level == Level::kFull || !request.floats_suffice()) return {};
    if (queue().rounded_exchange() == nullptr || own.fits.front().rounded_tensor == nullptr) return {};
    std::vector<RoundedExchange> tasks;
    for (const ExchangeFit& fit : own.fits) {
      for (const Channel& channel : system.channels) {
        const bool is_guess = channel.density_rank > channel.occupied && request.tolerance >= 1e-2;
        tasks.push_back({.pattern = fit.pattern,
                         .tensor = fit.rounded_tensor,
                         .stride = fit.coarse_columns,
                         .width = is_guess ? fit.guess_columns : fit.coarse_columns,
                         .orbitals = orbitals_of(channel).columns,
                         .count = channel.density_rank,
                         .work = reinterpret_cast<float*>(own.work),
                         .scale = -fit.fraction / system.electrons_per_orbital(),
                         .out = channel.half_fock});
        if (tasks.back().work_size() > 2 * own.memory.work) return {};
      }
    }
    return tasks;
  }

  void add_matrices(DeviceQueue& queue, const FockRequest& request) {
    const System& system = *request.system;
    const Exchange& own = state<Exchange>(system);
    if (!own.coarse_fit || (request.level == Level::kFull && request.complete)) {
      for (const ExchangeFit& fit : own.fits) work_on(queue, system, fit).add_matrices(request.level);
      return;
    }
    work_on(queue, system, *own.coarse_fit).add_matrices();
    for (const Channel& channel : system.channels) {
      if (request.level == Level::kFull && channel.density_rank > 0) correct_occupied_columns(queue, system, channel);
    }
  }

  /// Adds SP E + E PS - SP E PS to half_fock, where E is exact exchange less the coarse one that it holds, and P is the
  /// density over the electrons n of an orbital. With R = E c^T and B = S c^T / n, half of that is B (R - B c R / 2)^T.
  void correct_occupied_columns(DeviceQueue& queue, const System& system, const Channel& channel) {
    const Exchange& own = state<Exchange>(system);
    const Matrix& r = channel.scratch[0];
    const Matrix& b = channel.scratch[1];
    queue.matrices().combine(std::array{Combination{.out = r}, Combination{.out = b}});
    for (const ExchangeFit& fit : own.fits) work_on(queue, system, fit).add_occupied_columns(channel, r);

    const OrbitalBlock c = orbitals_of(channel);
    const int stride = r.stride();
    const int padded = Matrix{nullptr, c.count}.stride();
    const auto add = [&](const Matrix& out, double scale, const Strided<const double>& left,
                         const Strided<const double>& right, int depth) {
      queue.exchange().multiply({.out = {out.data, stride},
                                 .a = left,
                                 .b = right,
                                 .rows = out.size,
                                 .columns = c.count,
                                 .depth = depth,
                                 .scale = scale,
                                 .keep = 1});
    };
    const Strided<const double> columns = {c.columns.data, stride};
    for (const bool transposed : {false, true})
      add(r, -1, {channel.half_fock.data, stride, 0, transposed}, columns, r.size);
    add(b, 1 / system.electrons_per_orbital(), {system.overlap.data, stride}, columns, r.size);
    queue.exchange().multiply({.out = {own.scratch, padded},
                               .a = {c.rows.data, stride},
                               .b = {r.data, stride},
                               .rows = c.count,
                               .columns = c.count,
                               .depth = r.size});
    add(r, -0.5, {b.data, stride}, {own.scratch, padded}, c.count);
    queue.exchange().add_gram({.a = {b.data, stride},
                               .b = {r.data, stride},
                               .batch = 1,
                               .length = padded,
                               .scale = 1,
                               .out = channel.half_fock,
                               .columns = r.size});
  }
};

}  // namespace

std::unique_ptr<EnergyTerm> make_exchange_term(const TermContext& context) {
  return context.tables.exchange_terms().empty() ? nullptr : std::make_unique<ExactExchange>(context);
}

}  // namespace assay::dft
