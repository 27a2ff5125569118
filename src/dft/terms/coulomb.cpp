#include "dft/terms/coulomb.hpp"

#include <utility>

#include "dft/terms/term.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

class CoulombTerm final : public EnergyTerm {
 public:
  using EnergyTerm::EnergyTerm;

  std::any place(const MoleculePlan& plan, const System& /*system*/, std::int64_t /*spare_bytes*/,
                 Layout& layout) override {
    const auto vector = [&] { return layout.array<double>(plan.fits.full.padded_functions()); };
    CoulombState own = {vector(), vector(), vector(), plan.large_hybrid};
    if (own.all_pairs) return own;
    own.last_density = layout.matrix(plan.functions);
    own.last_half_fock = layout.matrix(plan.functions);
    return own;
  }

  void add_fock(FockRequests requests) override {
    std::vector<Coulomb> tasks;
    std::vector<FactoredSolve> fits;
    std::vector<Combination> before;
    std::vector<Combination> after;
    for (const FockRequest& request : requests) {
      System& system = *request.system;
      const MetricFactor& metric = system.metrics.front();
      CoulombState& own = state<CoulombState>(system);
      Coulomb& task = tasks.emplace_back(own.task(system, request.level));
      fits.push_back({metric.factor, metric.triangular, own.projection, own.half_solved_projection, own.coefficients});
      if (task.level == Level::kFull || request.precise() || !system.suits_rough_level()) continue;
      if (std::exchange(own.has_last, true)) task.level = Level::kRough;
      task.in_floats = task.level == Level::kRough && system.suits_rough_floats();
      task.density = own.last_density;
      task.half_fock = own.last_half_fock;
      before.push_back({task.density, {Term{system.density.data, 1}, Term{task.density.data, -1}}});
      after.push_back({task.density, {Term{system.density.data, 1}}});
      after.push_back({system.half_fock, {Term{system.half_fock.data, 1}, Term{task.half_fock.data, 1}}});
    }
    queue().enter(Stage::kCoulombProjection);
    queue().matrices().combine(before);
    queue().integrals().project(tasks);
    queue().enter(Stage::kCoulombFit);
    queue().matrices().solve(fits);
    queue().enter(Stage::kCoulombMatrix);
    queue().integrals().add_coulomb(tasks);
    queue().matrices().combine(after);
  }

  void list_energies(const System& system, std::vector<DotProduct>& products) const override {
    const double* half_solved = state<CoulombState>(system).half_solved_projection;
    products.push_back({energies(system), half_solved, half_solved, system.metrics.front().factor.stride()});
  }

  [[nodiscard]] double energy_factor() const override { return 0.5; }

  /// The same kernels differentiate the one-electron integrals, so this also adds tr(D dh) - tr(W dS).
  void add_gradient(GradientRequests requests) override {
    std::vector<IntegralGradient> tasks;
    for (const auto& [system, weighted] : requests) {
      tasks.push_back({state<CoulombState>(*system).task(*system, Level::kFull), system->nuclei, weighted,
                       system->gradient, system->first_float_order});
    }
    queue().enter(Stage::kIntegralGradient);
    queue().integrals().add_gradient(tasks);
  }
};

}  // namespace

std::unique_ptr<EnergyTerm> make_coulomb_term(const TermContext& context) {
  return std::make_unique<CoulombTerm>(context);
}

}  // namespace assay::dft
