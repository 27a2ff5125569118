#include "dft/terms/grid.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "chem/atomic_grid.hpp"
#include "chem/elements.hpp"
#include "dft/setup/grid_blocks.hpp"
#include "dft/terms/term.hpp"
#include "kernels/math/elementary.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

/// What the coarse grid leaves out adds up in the orbital gradient. With more, a molecule needs a third full cycle.
constexpr double kCoarseGridThreshold = 1e-5;
constexpr double kCoarseGridThresholdOfManyAtoms = 5e-7;
constexpr std::size_t kManyAtoms = 50;
constexpr double kCoarseGridThresholdOfALargeHybrid = 1e-8;

/// PySCF gives VV10 this grid, whatever the other one is.
constexpr int kNonlocalGridLevel = 3;

/// VV10's potential is weak and smooth, and costs the square of the points. So the coarse level leaves it out, and a
/// full build that need not be precise has it on this grid.
constexpr int kCoarseNonlocalGridLevel = 1;
constexpr double kCoarseNonlocalThreshold = 1e-7;

using BlockBuffer = device::Buffer<BlockPoints>;

struct ElementGrids {
  BlockBuffer coarse;
  BlockBuffer semilocal;
  BlockBuffer nonlocal;
  BlockBuffer coarse_nonlocal;
  double bragg_radius_bohr = 0;
};

using AtomGrids = std::vector<const ElementGrids*>;

/// The coarse level need only tell how the potential answers to a change of the density. SCAN's exchange takes more
/// radial points for that, and M06-L's more angular ones.
std::vector<chem::GridPoint> coarse_grid(int z, const chem::Functional& functional) {
  constexpr int kScanExchange = 263;
  constexpr int kM06LExchange = 203;
  const auto has = [&](int id) { return std::ranges::count(functional.components, id, &chem::LibxcComponent::id) > 0; };
  const int period = chem::period(z);
  chem::GridSize size = period == 1 ? chem::GridSize{20, 86} : chem::GridSize{8 + 10 * period, 110};
  if (has(kScanExchange)) size.radial = period == 1 ? 28 : 2 * size.radial;
  if (has(kM06LExchange)) size.angular = period == 1 ? 110 : 194;
  return chem::atomic_grid(z, size, true);
}

/// a_AB = (1 / u - u) / 4 within [-1/2, 1/2], where u is the root of the ratio of the Bragg radii.
std::vector<CellBoundary> cell_boundaries(const std::vector<Point>& nuclei, const AtomGrids& atoms) {
  std::vector<CellBoundary> boundaries(atoms.size() * atoms.size(), {0, -1});
  for (std::size_t a = 0; a < atoms.size(); ++a) {
    for (std::size_t b = 0; b < atoms.size(); ++b) {
      if (a == b) continue;
      const Point r = difference(nuclei[a], nuclei[b]);
      const double u = std::sqrt(atoms[a]->bragg_radius_bohr / atoms[b]->bragg_radius_bohr);
      boundaries[a * atoms.size() + b] = {1 / std::sqrt(dot(r, r)), std::clamp((1 / u - u) / 4, -0.5, 0.5)};
    }
  }
  return boundaries;
}

std::vector<std::uint16_t> nearest_first(const std::vector<Point>& nuclei) {
  std::vector<std::uint16_t> all;
  std::vector<std::uint16_t> order(nuclei.size());
  for (const Point& centre : nuclei) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int atom) {
      const Point r = difference(nuclei[atom], centre);
      return dot(r, r);
    });
    all.insert(all.end(), order.begin(), order.end());
  }
  return all;
}

std::vector<GridBlock> blocks_of(const AtomGrids& atoms, BlockBuffer ElementGrids::* which) {
  std::vector<GridBlock> blocks;
  for (std::size_t atom = 0; atom < atoms.size(); ++atom) {
    const BlockBuffer& points = atoms[atom]->*which;
    for (std::int64_t n = 0; n < points.size(); ++n) blocks.push_back({points.data() + n, static_cast<int>(atom)});
  }
  return blocks;
}

std::vector<int> first_shells(const MoleculePlan& plan) {
  std::vector<int> firsts(plan.nuclei.size() + 1);
  for (const Shell& shell : plan.shells) ++firsts[shell.atom + 1];
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  return firsts;
}

struct Thresholds {
  double coarse;
  double tight;
  std::optional<double> loose;
};

/// What the full grid leaves out adds up over the atoms, and stays under 1e-8 hartree at any size. A matrix element or
/// a force feels only what is left out nearby: the loose threshold moves forces by about 400 times itself.
Thresholds thresholds_of(const MoleculePlan& plan, double accuracy) {
  const double tight = accuracy / (10.0 * static_cast<double>(plan.nuclei.size()));
  if (plan.large_hybrid) return {kCoarseGridThresholdOfALargeHybrid, tight, std::nullopt};
  return {plan.nuclei.size() < kManyAtoms ? kCoarseGridThreshold : kCoarseGridThresholdOfManyAtoms, tight, accuracy};
}

Screening place_screening(const Grid& grid, double threshold, Layout& layout) {
  return {threshold, layout.array<Chunk>(std::int64_t{grid.block_count} * grid.chunk_stride),
          layout.array<std::uint8_t>(std::int64_t{grid.block_count} * grid.shell_count)};
}

GridPass semilocal_pass(const System& system, const Quadrature& quadrature, std::size_t spin, const Grid& grid) {
  const Channel& channel = system.channels[spin];
  return {grid, channel.density, quadrature.fields.at(spin), quadrature.tau.at(spin), channel.half_fock};
}

GridPass nonlocal_pass(const System& system, const Quadrature& quadrature, const Grid& grid) {
  return {grid, system.density, quadrature.fields[0], nullptr, system.half_fock};
}

Vv10Pass vv10_pass(const Quadrature& quadrature, double* scratch, Level level, double* gradient) {
  return {quadrature.grids[level], quadrature.fields[0], quadrature.energy_density, scratch, gradient, level};
}

class GridTerm final : public EnergyTerm {
 public:
  using EnergyTerm::EnergyTerm;

  std::any place(const MoleculePlan& plan, const System& system, std::int64_t /*spare_bytes*/,
                 Layout& layout) override {
    AtomGrids atoms;
    for (const int z : plan.molecule.numbers) atoms.push_back(&element(chem::element_of(z)));
    const Grid common = {.shells = system.pairs.shells,
                         .first_shells = layout.table(first_shells(plan)),
                         .nuclei = layout.table(plan.nuclei),
                         .boundaries = layout.table(cell_boundaries(plan.nuclei, atoms)),
                         .neighbours = layout.table(nearest_first(plan.nuclei)),
                         .shell_count = static_cast<int>(plan.shells.size()),
                         .atom_count = system.atom_count,
                         .chunk_stride = chunks_per_block(plan.functions)};
    const chem::Functional& functional = tables().functional();
    GridState own;
    const Thresholds thresholds = thresholds_of(plan, tables().accuracy());
    const auto place_grid = [&](Quadrature& quadrature, Level level, BlockBuffer ElementGrids::* which,
                                double threshold) {
      const std::vector<GridBlock> blocks = blocks_of(atoms, which);
      Grid& grid = quadrature.grids[level] = common;
      grid.blocks = layout.table(blocks);
      grid.block_count = static_cast<int>(blocks.size());
      quadrature.screenings[level] = place_screening(grid, threshold, layout);
      grid.chunks = quadrature.screenings[level].chunks;
      grid.weights = layout.array<double>(grid.point_count());
    };
    std::int64_t response_size = 0;
    if (functional.has_semilocal_part) {
      Quadrature& placed = own.semilocal.emplace();
      place_grid(placed, Level::kCoarse, &ElementGrids::coarse, thresholds.coarse);
      place_grid(placed, Level::kFull, &ElementGrids::semilocal, thresholds.tight);
      if (thresholds.loose) placed.loose = place_screening(placed.grids.full, *thresholds.loose, layout);
      placed.energy_density = layout.array<double>(placed.most_points());
      for (std::size_t spin = 0; spin < system.channels.size(); ++spin) {
        placed.fields.at(spin) = layout.array<Field>(placed.most_points());
        if (functional.needs_tau) placed.tau.at(spin) = layout.array<double>(placed.most_points());
      }
      response_size = WeightGradient::scratch_size(placed.grids.full);
    }
    if (functional.vv10) {
      own.same_grids =
          own.semilocal && tables().method().grid_level == kNonlocalGridLevel && tables().method().grid_prune;
      Quadrature& placed = own.nonlocal.emplace(own.same_grids ? *own.semilocal : Quadrature{});
      place_grid(placed, Level::kCoarse, &ElementGrids::coarse_nonlocal, kCoarseNonlocalThreshold);
      if (!own.same_grids) place_grid(placed, Level::kFull, &ElementGrids::nonlocal, thresholds.tight);
      placed.energy_density = layout.array<double>(placed.most_points());
      placed.fields[0] = layout.array<Field>(placed.most_points());
      own.nonlocal_scratch = layout.array<double>(Vv10Pass::scratch_size(placed.most_points()));
      response_size = std::max(response_size, WeightGradient::scratch_size(placed.grids.full));
    }
    if (plan.forces && tables().method().grid_response) own.response_scratch = layout.array<double>(response_size);
    return own;
  }

  [[nodiscard]] Shortcuts shortcuts(const System& /*system*/) const override {
    return {.coarse_level = tables().has_coarse_grid()};
  }

  void set_up(Systems systems) override {
    queue().enter(Stage::kGridSetup);
    for (const Level level : kLevels) {
      std::vector<GridSetup> tasks;
      for (const System* system : systems) {
        const auto add = [&](const Quadrature& quadrature) {
          tasks.push_back({quadrature.grids[level], quadrature.fields[0], quadrature.screenings[level],
                           level == Level::kFull ? quadrature.loose : Screening{}});
        };
        const GridState& own = state<GridState>(*system);
        if (own.semilocal) add(*own.semilocal);
        if (own.nonlocal && (level == Level::kCoarse || !own.same_grids)) add(*own.nonlocal);
      }
      queue().grid().set_up(tasks);
    }
  }

  void add_fock(FockRequests requests) override {
    for (const Level level : kLevels) add_fock_at(level, requests);
  }

  void list_energies(const System& system, std::vector<DotProduct>& products) const override {
    const auto integrate = [&](const Quadrature& quadrature, double* out) {
      const Grid& grid = quadrature.grids.full;
      products.push_back({out, grid.weights, quadrature.energy_density, grid.point_count()});
    };
    const GridState& own = state<GridState>(system);
    if (own.semilocal) integrate(*own.semilocal, energies(system));
    if (own.nonlocal) integrate(*own.nonlocal, energies(system) + 1);
  }

  void add_gradient(GradientRequests requests) override {
    std::vector<GridGradient> orbitals;
    std::vector<WeightGradient> weights;
    std::vector<GridPass> nonlocal_densities;
    std::vector<Vv10Pass> nonlocal_motions;
    std::vector<WeightGradient> nonlocal_weights;
    for (const GradientRequest& request : requests) {
      const System& system = *request.system;
      const GridState& own = state<GridState>(system);
      const bool response = own.response_scratch != nullptr;
      const auto of_weights = [&](const Quadrature& quadrature) {
        return WeightGradient{quadrature.grids.full, quadrature.energy_density, system.gradient, own.response_scratch};
      };
      if (const auto& semilocal = own.semilocal) {
        const Grid grid = semilocal->grid(Level::kFull, /*precise=*/false);
        for (std::size_t spin = 0; spin < system.channels.size(); ++spin) {
          orbitals.push_back({semilocal_pass(system, *semilocal, spin, grid), system.gradient, response});
          orbitals.back().pass.precise = system.first_float_order == Interaction::kNoFloats ||
                                         !system.floats_suffice(std::sqrt(tables().accuracy()));
        }
        if (response) weights.push_back(of_weights(*semilocal));
      }
      if (const auto& nonlocal = own.nonlocal) {
        const GridPass pass = nonlocal_pass(system, *nonlocal, nonlocal->grids.full);
        if (!own.same_grids) orbitals.push_back({pass, system.gradient, response});
        if (!response) continue;
        nonlocal_densities.push_back(pass);
        nonlocal_motions.push_back(vv10_pass(*nonlocal, own.nonlocal_scratch, Level::kFull, system.gradient));
        nonlocal_weights.push_back(of_weights(*nonlocal));
      }
    }
    queue().enter(Stage::kXcGradient);
    queue().grid().evaluate_density(nonlocal_densities);
    if (!nonlocal_motions.empty()) queue().functional().evaluate_vv10(nonlocal_motions);
    queue().grid().add_gradient(orbitals);
    queue().grid().add_weight_gradient(weights);
    queue().grid().add_weight_gradient(nonlocal_weights);
  }

 private:
  const ElementGrids& element(int z) {
    if (const auto known = elements_.find(z); known != elements_.end()) return known->second;
    const auto on_device = [&](std::vector<chem::GridPoint> points) {
      return device::to_device(context().device, queue().stream(), cut_into_blocks(std::move(points)));
    };
    const Method& method = tables().method();
    ElementGrids grids;
    grids.bragg_radius_bohr = chem::bragg_radius_bohr(z);
    if (tables().functional().has_semilocal_part)
      grids.semilocal = on_device(chem::atomic_grid(z, chem::grid_size(z, method.grid_level), method.grid_prune));
    if (tables().functional().vv10) {
      grids.nonlocal = on_device(chem::atomic_grid(z, chem::grid_size(z, kNonlocalGridLevel), true));
      grids.coarse_nonlocal = on_device(chem::atomic_grid(z, chem::grid_size(z, kCoarseNonlocalGridLevel), true));
    }
    if (tables().has_coarse_grid()) grids.coarse = on_device(coarse_grid(z, tables().functional()));
    return elements_[z] = std::move(grids);
  }

  /// The tasks of one level's builds.
  struct Passes {
    std::vector<GridPass> densities;
    std::vector<GridPass> matrices;
    std::vector<FunctionalPass> semilocal;
    std::vector<Vv10Pass> nonlocal;
    std::vector<ElectronCount> counts;
    std::vector<FieldSum> total_densities;
    std::vector<FieldSum> potentials;
  };

  void list_passes(const FockRequest& request, Level level, Passes& passes) const {
    const System& system = *request.system;
    const GridState& own = state<GridState>(system);
    const auto add = [&](GridPass pass, const Quadrature& quadrature, Level of_grid) {
      const auto within = [&](double tolerance) {
        pass.grid = quadrature.grid(of_grid, tolerance == 0);
        pass.precise = !system.floats_suffice(tolerance);
        return pass;
      };
      passes.densities.push_back(within(request.tolerance));
      passes.matrices.push_back(within(request.tolerance_of_matrix()));
    };
    if (const auto& semilocal = own.semilocal) {
      const Grid& grid = semilocal->grids[level];
      for (std::size_t spin = 0; spin < system.channels.size(); ++spin) {
        GridPass pass = semilocal_pass(system, *semilocal, spin, grid);
        if (level == Level::kFull && request.complete)
          passes.counts.push_back(
              {pass.fields, grid.weights, grid.point_count(), &system.scalars->grid_electrons.at(spin)});
        pass.orbitals = system.channels[spin].orbitals();
        pass.orbital_count = tables().exchange_terms().empty() ? 0 : system.channels[spin].density_rank;
        add(pass, *semilocal, level);
      }
      passes.semilocal.push_back({grid.weights, grid.point_count(), static_cast<int>(system.channels.size()),
                                  semilocal->fields, semilocal->tau, semilocal->energy_density});
    }
    if (!own.nonlocal || request.level == Level::kCoarse) return;
    const Level of_grid = request.precise() ? Level::kFull : Level::kCoarse;
    passes.nonlocal.push_back(vv10_pass(*own.nonlocal, own.nonlocal_scratch, of_grid, nullptr));
    passes.nonlocal.back().keeps_sums = request.near_last && system.restricted();
    if (!own.same_grids || !own.semilocal || of_grid == Level::kCoarse)
      return add(nonlocal_pass(system, *own.nonlocal, {}), *own.nonlocal, of_grid);
    const std::int64_t points = own.nonlocal->grids.full.point_count();
    Field* total = own.nonlocal->fields[0];
    passes.total_densities.push_back({total, own.semilocal->fields[0], own.semilocal->fields[1], points});
    for (Field* of_spin : own.semilocal->fields) {
      if (of_spin != nullptr) passes.potentials.push_back({of_spin, of_spin, total, points});
    }
  }

  void add_fock_at(Level level, FockRequests requests) {
    Passes passes;
    for (const FockRequest& request : requests) {
      if ((tables().has_coarse_grid() ? request.level : Level::kFull) == level) list_passes(request, level, passes);
    }
    if (passes.densities.empty()) return;
    queue().enter(level == Level::kFull ? Stage::kFullXcDensity : Stage::kCoarseXcDensity);
    queue().grid().evaluate_density(passes.densities);
    queue().grid().count_electrons(passes.counts);
    queue().grid().add_fields(passes.total_densities);
    queue().functional().evaluate(passes.semilocal);
    if (!passes.nonlocal.empty()) {
      queue().enter(Stage::kVv10);
      queue().functional().evaluate_vv10(passes.nonlocal);
      queue().grid().add_fields(passes.potentials);
    }
    queue().enter(level == Level::kFull ? Stage::kFullXcMatrix : Stage::kCoarseXcMatrix);
    queue().grid().add_potential(passes.matrices);
  }

  std::map<int, ElementGrids> elements_;
};

}  // namespace

GridPass density_pass(const System& system) {
  for (const std::any& state : system.term_states) {
    const auto* own = std::any_cast<GridState>(&state);
    if (own == nullptr) continue;
    for (const auto& quadrature : {own->semilocal, own->nonlocal}) {
      if (quadrature) return nonlocal_pass(system, *quadrature, quadrature->grids.full);
    }
  }
  return {};
}

std::unique_ptr<EnergyTerm> make_grid_term(const TermContext& context) {
  const chem::Functional& functional = context.tables.functional();
  return functional.has_semilocal_part || functional.vv10 ? std::make_unique<GridTerm>(context) : nullptr;
}

}  // namespace assay::dft
