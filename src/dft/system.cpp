#include "dft/system.hpp"

#include <algorithm>

#include "kernels/api/dft_functional.hpp"
#include "kernels/math/monomials.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

AuxSet place(const AuxPlan& plan, Layout& layout) {
  return {layout.table(plan.primitives),
          layout.table(plan.groups),
          layout.table(plan.bundles),
          plan.group_ranges,
          plan.bundle_ranges,
          layout.array<double>(plan.monomials),
          layout.array<double>(plan.monomials)};
}

PairSet place_pairs(const MoleculePlan& plan, Layout& layout) {
  PairSet pairs = {layout.table(plan.shells), layout.table(plan.pairs), {}, plan.pair_gaussians.place(layout)};
  for (int order = 0; order <= kMaxHermiteOrder; ++order) {
    pairs.expansions.at(order) =
        layout.array<double>(std::int64_t{plan.element_gaussians.classes.at(order).count} * monomials_up_to(order));
  }
  return pairs;
}

Quadrature place_quadrature(const MoleculePlan& plan, const ByLevel<std::vector<GridBlock>>& blocks,
                            const Shell* shells, Layout& layout) {
  Quadrature quadrature;
  const Point* nuclei = layout.table(plan.nuclei);
  const CellBoundary* boundaries = layout.table(plan.boundaries);
  for (const Level level : kLevels) {
    Grid& grid = quadrature.grids[level];
    grid = {.shells = shells,
            .nuclei = nuclei,
            .boundaries = boundaries,
            .blocks = layout.table(blocks[level]),
            .shell_count = static_cast<int>(plan.shells.size()),
            .atom_count = static_cast<int>(plan.nuclei.size()),
            .block_count = static_cast<int>(blocks[level].size()),
            .chunk_stride = chunks_per_block(plan.functions)};
    grid.chunks = layout.array<Chunk>(std::int64_t{grid.block_count} * grid.chunk_stride);
    grid.weights = layout.array<double>(grid.point_count());
    quadrature.kept_primitives[level] = layout.array<std::uint8_t>(std::int64_t{grid.block_count} * grid.shell_count);
  }
  quadrature.energy_density = layout.array<double>(quadrature.most_points());
  return quadrature;
}

void place_grids(const MoleculePlan& plan, const ElementTables& tables, System& system, Layout& layout) {
  std::int64_t response_size = 0;
  const auto quadrature = [&](const ByLevel<std::vector<GridBlock>>& blocks) {
    const Quadrature placed = place_quadrature(plan, blocks, system.pairs.shells, layout);
    response_size = std::max(response_size, WeightGradient::scratch_size(placed.grids.full));
    return placed;
  };
  if (tables.functional().has_semilocal_part) {
    const std::int64_t points = system.semilocal.emplace(quadrature(plan.blocks)).most_points();
    for (Channel& channel : system.channels) {
      channel.fields = layout.array<Field>(points);
      if (tables.functional().needs_tau) channel.tau = layout.array<double>(points);
    }
  }
  if (tables.functional().vv10) {
    const Quadrature placed = quadrature({plan.blocks.coarse, plan.nonlocal_blocks});
    system.nonlocal = {placed, layout.array<Field>(placed.most_points()),
                       layout.array<double>(Vv10Pass::scratch_size(placed.most_points()))};
  }
  if (tables.method().forces && tables.method().grid_response)
    system.response_scratch = layout.array<double>(response_size);
}

Channel place_channel(const MoleculePlan& plan, int occupied, Layout& layout) {
  Channel channel;
  channel.occupied = occupied;
  channel.density_rank = std::min(plan.guess_rank, plan.functions);
  for (Matrix* matrix : {&channel.density, &channel.fock, &channel.half_fock}) *matrix = layout.matrix(plan.functions);
  for (Matrix& matrix : channel.scratch) matrix = layout.matrix(plan.functions);
  for (double*& progress : channel.purification_progress)
    progress = layout.array<double>(Purification::progress_size(plan.functions));
  return channel;
}

}  // namespace

System::System(const MoleculePlan& plan, ElementTables& tables, const ExchangeMemory& memory,
               SystemScalars* device_scalars, Layout& layout)
    : atom_count(static_cast<int>(plan.nuclei.size())),
      functions(plan.functions),
      rank(plan.functions),
      scalars(device_scalars),
      pairs(place_pairs(plan, layout)),
      fit{layout.table(plan.fit_shells), static_cast<int>(plan.fit_shells.size()), place(plan.fit_aux, layout),
          plan.fit_gaussians.place(layout)},
      nuclei(place(plan.nuclear_aux, layout)),
      core_sites(tables.core_potentials().place(plan.molecule, plan, pairs.shells, layout)),
      atom_densities(layout.table(plan.atom_densities)),
      projection(layout.array<double>(plan.padded_fit_functions())),
      half_solved_projection(layout.array<double>(plan.padded_fit_functions())),
      coefficients(layout.array<double>(plan.padded_fit_functions())),
      overlap(layout.matrix(functions)),
      core(layout.matrix(functions)),
      orthonormal(layout.matrix(functions)),
      orthonormal_transposed(layout.matrix(functions)),
      gradient(layout.array<double>(3 * std::int64_t{atom_count})) {
  nuclei.multipoles = layout.table(plan.nuclear_multipoles);
  for (double*& tile : cholesky_scratch) tile = layout.array<double>(InverseCholesky::kScratch);
  for (const Operators& operators : tables.metrics()) {
    metrics.push_back(
        {operators, layout.matrix(plan.fit_functions), true, layout.array<double>(InverseCholesky::kScratch)});
  }
  for (const int occupied : plan.occupied) channels.push_back(place_channel(plan, occupied, layout));
  density = restricted() ? channels.front().density : layout.matrix(functions);
  half_fock = restricted() ? channels.front().half_fock : layout.matrix(functions);
  place_grids(plan, tables, *this, layout);
  if (!tables.exchange_terms().empty()) exchange.emplace(plan, tables, memory, fit.aux.primitives, layout);
}

}  // namespace assay::dft
