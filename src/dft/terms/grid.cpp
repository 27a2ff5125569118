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

/// Ten times looser than this, and large molecules need a third full cycle.
constexpr double kCoarseGridThreshold = 1e-5;
constexpr double kCoarseGridThresholdOfALargeHybrid = 1e-8;

/// PySCF gives VV10 this grid, whatever the other one is.
constexpr int kNonlocalGridLevel = 3;

using BlockBuffer = device::Buffer<BlockPoints>;

struct ElementGrids {
  BlockBuffer coarse;
  BlockBuffer semilocal;
  BlockBuffer nonlocal;
  double bragg_radius_bohr = 0;
};

using AtomGrids = std::vector<const ElementGrids*>;

/// The coarse level need only tell how the potential answers to a change of the density.
std::vector<chem::GridPoint> coarse_grid(int z) {
  const int period = chem::period(z);
  return chem::atomic_grid(z, period == 1 ? chem::GridSize{20, 86} : chem::GridSize{8 + 10 * period, 110}, true);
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

/// `common` is a grid without its blocks.
Quadrature place_quadrature(const Grid& common, const AtomGrids& atoms, BlockBuffer ElementGrids::* full,
                            Layout& layout) {
  Quadrature quadrature;
  for (const Level level : kLevels) {
    const std::vector<GridBlock> blocks = blocks_of(atoms, level == Level::kFull ? full : &ElementGrids::coarse);
    Grid& grid = quadrature.grids[level] = common;
    grid.blocks = layout.table(blocks);
    grid.block_count = static_cast<int>(blocks.size());
    grid.chunks = layout.array<Chunk>(std::int64_t{grid.block_count} * grid.chunk_stride);
    grid.weights = layout.array<double>(grid.point_count());
    quadrature.kept_primitives[level] = layout.array<std::uint8_t>(std::int64_t{grid.block_count} * grid.shell_count);
  }
  quadrature.energy_density = layout.array<double>(quadrature.most_points());
  return quadrature;
}

GridPass semilocal_pass(const System& system, const Quadrature& quadrature, std::size_t spin, Level level) {
  const Channel& channel = system.channels[spin];
  return {quadrature.grids[level], channel.density, quadrature.fields.at(spin), quadrature.tau.at(spin),
          channel.half_fock};
}

GridPass nonlocal_pass(const System& system, const Quadrature& quadrature, Level level) {
  return {quadrature.grids[level], system.density, quadrature.fields[0], nullptr, system.half_fock};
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
                         .nuclei = layout.table(plan.nuclei),
                         .boundaries = layout.table(cell_boundaries(plan.nuclei, atoms)),
                         .neighbours = layout.table(nearest_first(plan.nuclei)),
                         .shell_count = static_cast<int>(plan.shells.size()),
                         .atom_count = system.atom_count,
                         .chunk_stride = chunks_per_block(plan.functions)};
    const chem::Functional& functional = tables().functional();
    GridState own;
    // What the full grid leaves out adds up over the atoms; this keeps its sum under 1e-8 hartree at any size.
    own.thresholds = {plan.large_hybrid ? kCoarseGridThresholdOfALargeHybrid : kCoarseGridThreshold,
                      tables().accuracy() / (10.0 * system.atom_count)};
    std::int64_t response_size = 0;
    if (functional.has_semilocal_part) {
      Quadrature& placed = own.semilocal.emplace(place_quadrature(common, atoms, &ElementGrids::semilocal, layout));
      for (std::size_t spin = 0; spin < system.channels.size(); ++spin) {
        placed.fields.at(spin) = layout.array<Field>(placed.most_points());
        if (functional.needs_tau) placed.tau.at(spin) = layout.array<double>(placed.most_points());
      }
      response_size = WeightGradient::scratch_size(placed.grids.full);
    }
    if (functional.vv10) {
      own.same_grids =
          own.semilocal && tables().method().grid_level == kNonlocalGridLevel && tables().method().grid_prune;
      Quadrature& placed = own.nonlocal.emplace(
          own.same_grids ? *own.semilocal : place_quadrature(common, atoms, &ElementGrids::nonlocal, layout));
      if (own.same_grids) placed.energy_density = layout.array<double>(placed.most_points());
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
          tasks.push_back({quadrature.grids[level], state<GridState>(*system).thresholds[level], quadrature.fields[0],
                           quadrature.kept_primitives[level]});
        };
        const GridState& own = state<GridState>(*system);
        if (own.semilocal) add(*own.semilocal);
        if (own.nonlocal && !own.same_grids) add(*own.nonlocal);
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
        for (std::size_t spin = 0; spin < system.channels.size(); ++spin)
          orbitals.push_back({semilocal_pass(system, *semilocal, spin, Level::kFull), system.gradient, response});
        if (response) weights.push_back(of_weights(*semilocal));
      }
      if (const auto& nonlocal = own.nonlocal) {
        const GridPass pass = nonlocal_pass(system, *nonlocal, Level::kFull);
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
    if (tables().functional().vv10)
      grids.nonlocal = on_device(chem::atomic_grid(z, chem::grid_size(z, kNonlocalGridLevel), true));
    if (tables().has_coarse_grid()) grids.coarse = on_device(coarse_grid(z));
    return elements_[z] = std::move(grids);
  }

  /// The tasks of one level's builds.
  struct Passes {
    std::vector<GridPass> grid;
    std::vector<FunctionalPass> semilocal;
    std::vector<Vv10Pass> nonlocal;
    std::vector<ElectronCount> counts;
    std::vector<FieldSum> total_densities;
    std::vector<FieldSum> potentials;
  };

  void list_passes(const FockRequest& request, Level level, Passes& passes) const {
    const System& system = *request.system;
    const GridState& own = state<GridState>(system);
    const bool precise = !request.floats_suffice();
    if (const auto& semilocal = own.semilocal) {
      const Grid& grid = semilocal->grids[level];
      for (std::size_t spin = 0; spin < system.channels.size(); ++spin) {
        GridPass& pass = passes.grid.emplace_back(semilocal_pass(system, *semilocal, spin, level));
        pass.precise = precise;
        if (level == Level::kFull && request.complete)
          passes.counts.push_back(
              {pass.fields, grid.weights, grid.point_count(), &system.scalars->grid_electrons.at(spin)});
        if (tables().exchange_terms().empty()) continue;
        pass.orbitals = system.channels[spin].orbitals();
        pass.orbital_count = system.channels[spin].density_rank;
      }
      passes.semilocal.push_back({grid.weights, grid.point_count(), static_cast<int>(system.channels.size()),
                                  semilocal->fields, semilocal->tau, semilocal->energy_density});
    }
    if (!own.nonlocal) return;
    passes.nonlocal.push_back(vv10_pass(*own.nonlocal, own.nonlocal_scratch, level, nullptr));
    if (!own.same_grids || !own.semilocal) {
      passes.grid.emplace_back(nonlocal_pass(system, *own.nonlocal, level)).precise = precise;
      return;
    }
    const std::int64_t points = own.nonlocal->grids[level].point_count();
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
    if (passes.grid.empty()) return;
    queue().enter(level == Level::kFull ? Stage::kFullXcDensity : Stage::kCoarseXcDensity);
    queue().grid().evaluate_density(passes.grid);
    queue().grid().count_electrons(passes.counts);
    queue().grid().add_fields(passes.total_densities);
    queue().functional().evaluate(passes.semilocal);
    if (!passes.nonlocal.empty()) {
      queue().enter(Stage::kVv10);
      queue().functional().evaluate_vv10(passes.nonlocal);
      queue().grid().add_fields(passes.potentials);
    }
    queue().enter(level == Level::kFull ? Stage::kFullXcMatrix : Stage::kCoarseXcMatrix);
    queue().grid().add_potential(passes.grid);
  }

  std::map<int, ElementGrids> elements_;
};

}  // namespace

GridPass density_pass(const System& system) {
  for (const std::any& state : system.term_states) {
    const auto* own = std::any_cast<GridState>(&state);
    if (own == nullptr) continue;
    for (const auto& quadrature : {own->semilocal, own->nonlocal}) {
      if (quadrature) return nonlocal_pass(system, *quadrature, Level::kFull);
    }
  }
  return {};
}

std::unique_ptr<EnergyTerm> make_grid_term(const TermContext& context) {
  const chem::Functional& functional = context.tables.functional();
  return functional.has_semilocal_part || functional.vv10 ? std::make_unique<GridTerm>(context) : nullptr;
}

}  // namespace assay::dft
