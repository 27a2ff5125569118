// The polarisable continuum. With u the potential of the electrons less that of the nuclei at the cavity's points, the
// energy is u . c / 2 for the screening charges c, which count in electrons. S, D, A and M are as in Cavity.
//
//   C-PCM     c = -f S^-1 u                                       f = (epsilon - 1) / epsilon
//   IEF-PCM   c = the symmetric part of S^-1 ((1 - f) M^-1 - 1) u   f = (epsilon - 1) / (epsilon + 1)
//
// The energy takes in the residuals r of the solutions, which leaves it an error of second order. With a = S^-1 u,
// y = M^-1 u, b = S^-1 y and l = M^-T a,
//
//   u . S^-1 u = a . (u + r_a)         u . S^-1 M^-1 u = a . y + b . r_a + l . r_y
//
// Each build iterates on from the solutions of the one before. SMD is IEF-PCM with its own radii, plus the surface
// tensions. The coarse level of the SCF has a cavity of fewer points.
#include "dft/terms/term.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <optional>

#include "chem/elements.hpp"
#include "chem/solvents.hpp"
#include "dft/terms/solvent/cavity.hpp"
#include "dft/terms/solvent/surface_tension.hpp"
#include "kernels/api/error.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

/// The cavity of one level.
struct Surface {
  Cavity cavity;
  FitSet charges;
  double* of_nuclei;
  double* potential;       ///< u, followed by M^-1 u.
  double* solved;          ///< S^-1 of both.
  double* left;            ///< M^-T S^-1 u
  double* response;        ///< c before it is made symmetric.
  double* coefficients;    ///< c
  double* residuals;       ///< Of `solved`. Only r_a is kept.
  double* layer_residual;  ///< (1 - f) r_y
  double* energy_weights;  ///< Twice the energy is solved . energy_weights + left . layer_residual.
  double* scratch;
  double* on_points;
  bool all_pairs;  ///< Also at the coarse level.

  [[nodiscard]] Coulomb coulomb(const System& system, Level level) const {
    return {system.pairs, charges,         all_pairs ? Level::kFull : level, system.density, potential,
            coefficients, system.half_fock};
  }

  [[nodiscard]] double* second_of(double* vectors) const { return vectors + cavity.point_count; }
  [[nodiscard]] double* right() const { return second_of(potential); }
};

/// Kept, since a molecule is placed more than once.
struct PlannedCavities {
  std::vector<Point> nuclei;
  std::vector<int> numbers;
  ByLevel<CavityPlan> cavities;
};

struct SolventState {
  ByLevel<Surface> surfaces;
  SurfaceEnergy tension{};
  bool has_full_solution = false;
};

class SolventTerm final : public EnergyTerm {
 public:
  explicit SolventTerm(const TermContext& context)
      : EnergyTerm(context),
        solvent_(chem::find_solvent(tables().method().environment.solvent)),
        model_(tables().method().environment.solvent_model),
        screening_((solvent_.permittivity - 1) / (solvent_.permittivity + (has_double_layer() ? 1 : 0))) {}

  std::any place(const MoleculePlan& plan, const System& /*system*/, std::int64_t /*spare_bytes*/,
                 Layout& layout) override {
    if (!planned_ || planned_->nuclei != plan.nuclei || planned_->numbers != plan.molecule.numbers)
      planned_ = plan_cavities(plan);
    return SolventState{
        {place_surface(plan, planned_->cavities.coarse, layout), place_surface(plan, planned_->cavities.full, layout)}};
  }

  void prepare(System& system) override {
    constexpr int kMostPoints = 40000;
    const Surface& own = *of(system);
    if (own.cavity.point_count == 0) throw RunError("ghost atoms alone have no cavity in a solvent");
    if (own.cavity.point_count > kMostPoints) {
      throw RunError(fmt::format("the solvent's cavity has {} points, more than the limit of {}",
                                 own.cavity.point_count, kMostPoints));
    }
    if (model_ == SolventModel::kSmd)
      state<SolventState>(system).tension = smd_surface_energy(system.molecule, solvent_);
  }

  void set_up(Systems systems) override {
    States all;
    for (const System* system : systems) all.insert(all.end(), {of(*system, Level::kCoarse), of(*system)});
    queue().enter(Stage::kSolventSetup);
    kernels().nuclear_potential(
        tasks_of(all, [](const Surface& own) { return NuclearPotential{own.cavity, own.of_nuclei}; }));
  }

  /// The solver makes the host wait. So it comes before all other work of a build, under which the host can then plan
  /// new molecules.
  void begin_fock(FockRequests requests) override {
    const States all = surfaces_of(requests);
    queue().enter(Stage::kSolvent);
    queue().integrals().project(coulombs_of(requests, &FockRequest::tolerance));
    sum(all, &Surface::potential,
        [](const Surface& own) { return Terms{Term{own.potential, 1}, Term{own.of_nuclei, -1}}; });
    find_charges(requests, all);
    for (const FockRequest& request : requests)
      state<SolventState>(*request.system).has_full_solution |= request.level == Level::kFull;
  }

  /// Precedes the Coulomb term's, which overwrites the densities and potentials of the pairs.
  void add_fock(FockRequests requests) override {
    queue().enter(Stage::kSolvent);
    queue().integrals().add_coulomb(coulombs_of(requests, &FockRequest::tolerance_of_matrix));
  }

  void list_energies(const System& system, std::vector<DotProduct>& products) const override {
    const Surface& own = *of(system);
    const std::int64_t padded = Matrix{nullptr, own.cavity.point_count}.stride();
    products.push_back({energies(system), own.solved, own.energy_weights, 2 * padded});
    products.push_back({energies(system) + 1, own.left, own.layer_residual, padded});
  }

  [[nodiscard]] double energy_factor() const override { return 0.5; }

  void add_gradient(GradientRequests requests) override {
    std::vector<ChargeGradient> electrons;
    std::vector<CavityGradient> cavities;
    for (const GradientRequest& request : requests) {
      const System& system = *request.system;
      const Surface& own = *of(system);
      // The charges are weak and wide, so floats serve for all pairs if for any.
      const int first_float_order = system.first_float_order == Interaction::kNoFloats ? Interaction::kNoFloats : 0;
      electrons.push_back({own.coulomb(system, Level::kFull), own.on_points, system.gradient, first_float_order});
      cavities.push_back(
          {own.cavity, own.coefficients, own.solved, has_double_layer() ? own.response : own.coefficients,
           has_double_layer() ? (1 - screening_) / 2 : 0, own.left, own.right(), own.on_points, system.gradient});
    }
    queue().enter(Stage::kSolventGradient);
    kernels().add_charge_gradient(electrons);
    kernels().add_cavity_gradient(cavities);
  }

  void add_on_host(const System& system, Totals& totals) const override {
    const SurfaceEnergy& tension = state<SolventState>(system).tension;
    totals.add(tension.energy, tension.gradient);
  }

 private:
  using States = std::vector<const Surface*>;
  using Terms = decltype(VectorSum::terms);

  [[nodiscard]] bool has_double_layer() const { return model_ != SolventModel::kConductor; }
  [[nodiscard]] const Surface* of(const System& system, Level level = Level::kFull) const {
    return &state<SolventState>(system).surfaces[level];
  }
  [[nodiscard]] EnvironmentKernels& kernels() const { return queue().environment(); }

  [[nodiscard]] States surfaces_of(FockRequests requests) const {
    States all;
    for (const FockRequest& request : requests) all.push_back(of(*request.system, request.level));
    return all;
  }

  [[nodiscard]] std::vector<Coulomb> coulombs_of(FockRequests requests, const auto& tolerance_of) const {
    std::vector<Coulomb> all;
    for (const FockRequest& request : requests) {
      const System& system = *request.system;
      const double tolerance = std::invoke(tolerance_of, request);
      const Level of_guide =
          request.level == Level::kCoarse && system.suits_rough_floats() ? Level::kRough : Level::kCoarse;
      all.push_back(of(system, request.level)->coulomb(system, tolerance == 0 ? request.level : of_guide));
      all.back().in_floats = system.floats_suffice(tolerance);
    }
    return all;
  }

  [[nodiscard]] double radius_of(int z) const {
    constexpr double kScale = 1.2;
    if (chem::is_ghost(z)) return 0;
    if (model_ == SolventModel::kSmd && solvent_.descriptors) return chem::smd_radius_bohr(z, *solvent_.descriptors);
    return kScale * chem::van_der_waals_radius_bohr(z).value_or(0);
  }

  [[nodiscard]] PlannedCavities plan_cavities(const MoleculePlan& plan) const {
    std::vector<double> radii;
    radii.reserve(plan.nuclei.size());
    for (const int z : plan.molecule.numbers) radii.push_back(radius_of(z));
    const auto with = [&](const SurfaceRule& rule) {
      return CavityPlan(plan.nuclei, plan.nuclear_charges, radii, rule);
    };
    return {plan.nuclei,
            plan.molecule.numbers,
            {with(kCoarseSurface), with(model_ == SolventModel::kSmd ? kSmdSurface : kPcmSurface)}};
  }

  Surface place_surface(const MoleculePlan& plan, const CavityPlan& surface, Layout& layout) const {
    const auto count = static_cast<int>(surface.points.size());
    const auto vector = [&](int vectors = 1) {
      return layout.array<double>(std::int64_t{vectors} * Matrix{nullptr, count}.stride());
    };
    return {
        {layout.table(surface.points), layout.table(surface.spheres), count, static_cast<int>(surface.spheres.size()),
         screening_ / (2 * std::numbers::pi), surface.extent, vector(Cavity::kSourceSize)},
        surface.charges.place(layout),
        vector(),
        vector(2),
        vector(2),
        vector(),
        vector(),
        vector(),
        vector(2),
        vector(),
        vector(2),
        layout.array<double>(CavitySolve::scratch_size(count)),
        vector(3),
        plan.large_hybrid};
  }

  /// `out` gives a surface's vector, and `terms` what it becomes.
  void sum(const States& all, const auto& out, const auto& terms) const {
    kernels().sum(tasks_of(
        all, [&](const Surface& own) { return VectorSum{std::invoke(out, own), own.cavity.point_count, terms(own)}; }));
  }

  /// Forces in doubles, as a Hessian needs them, take a smaller residual. So does a start from zero: its first round
  /// leaves the rounding of floats in the residual, and so in the energy.
  [[nodiscard]] double tolerance_of(const FockRequest& request) const {
    const System& system = *request.system;
    const double conv_tol = tables().method().conv_tol;
    if (!request.precise()) return 2 * request.tolerance;
    if (request.matrix_tolerance == 0) return std::clamp(10 * conv_tol, 1e-12, 1e-8);
    if (system.first_float_order == Interaction::kNoFloats || !state<SolventState>(system).has_full_solution)
      return std::clamp(1000 * conv_tol, 1e-12, 1e-6);
    return request.matrix_tolerance;
  }

  /// `vectors_of` gives b, x and the residual.
  void solve(FockRequests requests, CavityMatrix matrix, int sides, const auto& vectors_of) const {
    std::vector<CavitySolve> tasks;
    for (const FockRequest& request : requests) {
      const Surface& own = *of(*request.system, request.level);
      const auto [b, x, residual] = vectors_of(own);
      tasks.push_back({own.cavity, sides, b, x, residual, tolerance_of(request), request.precise(), own.scratch});
    }
    kernels().solve(matrix, tasks);
  }

  void find_charges(FockRequests requests, const States& all) const {
    using S = Surface;
    const auto of_potential = [](const S& own) { return std::array{own.potential, own.solved, own.residuals}; };
    if (!has_double_layer()) {
      solve(requests, CavityMatrix::kInteraction, 1, of_potential);
      sum(all, &S::energy_weights,
          [&](const S& own) { return Terms{Term{own.potential, -screening_}, Term{own.residuals, -screening_}}; });
      return sum(all, &S::coefficients, [&](const S& own) { return Terms{Term{own.solved, -screening_}}; });
    }
    solve(requests, CavityMatrix::kDoubleLayer, 1,
          [](const S& own) { return std::array{own.potential, own.right(), own.layer_residual}; });
    solve(requests, CavityMatrix::kInteraction, 2, of_potential);
    solve(requests, CavityMatrix::kTransposedDoubleLayer, 1,
          [](const S& own) { return std::array{own.solved, own.left, own.second_of(own.residuals)}; });
    const double rest = 1 - screening_;
    sum(all, &S::response,
        [&](const S& own) { return Terms{Term{own.second_of(own.solved), rest}, Term{own.solved, -1}}; });
    sum(all, &S::coefficients,
        [&](const S& own) { return Terms{Term{own.response, 0.5}, Term{own.left, rest / 2}, Term{own.solved, -0.5}}; });
    sum(all, &S::energy_weights,
        [&](const S& own) { return Terms{Term{own.right(), rest}, Term{own.potential, -1}, Term{own.residuals, -1}}; });
    sum(
        all, [](const S& own) { return own.second_of(own.energy_weights); },
        [&](const S& own) { return Terms{Term{own.residuals, rest}}; });
    sum(all, &S::layer_residual, [&](const S& own) { return Terms{Term{own.layer_residual, rest}}; });
  }

  chem::Solvent solvent_;
  SolventModel model_;
  double screening_;  ///< f
  std::optional<PlannedCavities> planned_;
};

}  // namespace

std::unique_ptr<EnergyTerm> make_solvent_term(const TermContext& context) {
  return context.tables.method().environment.solvent.empty() ? nullptr : std::make_unique<SolventTerm>(context);
}

}  // namespace assay::dft
