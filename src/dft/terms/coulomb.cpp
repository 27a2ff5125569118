#include "dft/terms/coulomb.hpp"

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
    return CoulombState{vector(), vector(), vector(), plan.large_hybrid};
  }

  void add_fock(FockRequests requests) override {
    std::vector<Coulomb> tasks;
    std::vector<FactoredSolve> fits;
    for (const auto& [system, level, complete, precise] : requests) {
      const MetricFactor& metric = system->metrics.front();
      const CoulombState& own = state<CoulombState>(*system);
      tasks.push_back(own.task(*system, level));
      fits.push_back({metric.factor, metric.triangular, own.projection, own.half_solved_projection, own.coefficients});
    }
    queue().enter(Stage::kCoulombProjection);
    queue().integrals().project(tasks);
    queue().enter(Stage::kCoulombFit);
    queue().matrices().solve(fits);
    queue().enter(Stage::kCoulombMatrix);
    queue().integrals().add_coulomb(tasks);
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
      tasks.push_back(
          {state<CoulombState>(*system).task(*system, Level::kFull), system->nuclei, weighted, system->gradient});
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
