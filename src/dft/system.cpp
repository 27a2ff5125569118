#include "dft/system.hpp"

#include <algorithm>

namespace assay::dft {
namespace {

using namespace kernels::dft;

CloudSet place(const CloudPlan& plan, Layout& layout) {
  return {layout.array<Cloud>(plan.count), layout.array<double>(plan.coefficients),
          layout.array<double>(plan.coefficients), plan.count, plan.classes};
}

SourceSet place(const SourcePlan& plan, Layout& layout) {
  return {layout.table(plan.sources),
          layout.table(plan.groups),
          layout.table(plan.bundles),
          plan.group_ranges,
          plan.bundle_ranges,
          layout.array<double>(plan.monomials),
          layout.array<double>(plan.monomials)};
}

}  // namespace

System::System(const Plan& plan, int electrons, const Method& method, SystemScalars* device_scalars, Layout& layout)
    : atom_count(static_cast<int>(plan.nuclei.size())),
      functions(plan.functions),
      rank(plan.functions),
      scalars(device_scalars),
      pairs{layout.table(plan.shells), layout.table(plan.pairs), layout.array<double>(plan.expansion_size),
            place(plan.pair_clouds, layout)},
      fit{layout.table(plan.fit_shells), static_cast<int>(plan.fit_shells.size()), place(plan.fit_sources, layout),
          place(plan.fit_clouds, layout)},
      nuclei(place(plan.nuclear_sources, layout)),
      atom_densities(layout.table(plan.atom_densities)),
      metric_factor(layout.matrix(plan.fit_functions)),
      projection(layout.array<double>(metric_factor.stride())),
      whitened_projection(layout.array<double>(metric_factor.stride())),
      coefficients(layout.array<double>(metric_factor.stride())),
      core(layout.matrix(functions)),
      orthonormal(layout.matrix(functions)),
      orthonormal_transposed(layout.matrix(functions)),
      half_fock(layout.matrix(functions)),
      channel{electrons / 2, layout.matrix(functions), layout.matrix(functions)},
      gradient(layout.array<double>(3 * std::int64_t{atom_count + 1})) {
  nuclei.multipoles = layout.table(plan.nuclear_multipoles);

  const Point* positions = layout.table(plan.nuclei);
  const CellBoundary* boundaries = layout.table(plan.boundaries);
  for (const Level level : kLevels) {
    Grid& grid = grids[level];
    grid = {.shells = pairs.shells,
            .nuclei = positions,
            .boundaries = boundaries,
            .blocks = layout.table(plan.blocks[level]),
            .shell_count = static_cast<int>(plan.shells.size()),
            .atom_count = atom_count,
            .block_count = static_cast<int>(plan.blocks[level].size()),
            .chunk_stride = chunks_per_block(functions)};
    grid.chunks = layout.array<Chunk>(std::int64_t{grid.block_count} * grid.chunk_stride);
    grid.weights = layout.array<double>(grid.point_count());
    kept_primitives[level] = layout.array<std::uint8_t>(std::int64_t{grid.block_count} * grid.shell_count);
  }
  const std::int64_t points = std::max(grids.coarse.point_count(), grids.full.point_count());
  channel.fields = layout.array<Field>(points);
  energy_density = layout.array<double>(points);
  if (method.forces && method.grid_response)
    response_scratch = layout.array<double>(GridGradient::response_scratch_size(grids.full));

  for (Matrix& matrix : scratch) matrix = layout.matrix(functions);
  for (double*& tile : cholesky_scratch) tile = layout.array<double>(InverseCholesky::kScratch);
  for (double*& progress : purification_progress)
    progress = layout.array<double>(Purification::progress_size(functions));
}

}  // namespace assay::dft
