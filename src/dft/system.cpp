#include "dft/system.hpp"

#include <algorithm>

#include "dft/terms/term.hpp"
#include "kernels/math/monomials.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

AuxSet place(const AuxPlan& plan, Layout& layout) {
  return {.primitives = layout.table(plan.primitives),
          .groups = layout.table(plan.groups),
          .bundles = layout.table(plan.bundles),
          .group_ranges = plan.group_ranges,
          .bundle_ranges = plan.bundle_ranges,
          .multipoles = layout.array<double>(plan.monomials),
          .moments = layout.array<double>(plan.monomials)};
}

PairSet place_pairs(const MoleculePlan& plan, Layout& layout) {
  PairSet pairs = {layout.table(plan.shells), layout.table(plan.pairs), {}, plan.pair_gaussians.place(layout)};
  for (int order = 0; order <= kMaxHermiteOrder; ++order) {
    pairs.expansions.at(order) =
        layout.array<double>(std::int64_t{plan.element_gaussians.classes.at(order).count} * monomials_up_to(order));
  }
  return pairs;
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

System::System(const MoleculePlan& plan, const ElementTables& tables, const EnergyTerms& terms, const SpareBytes& spare,
               SystemScalars* device_scalars, Layout& layout)
    : molecule(plan.molecule),
      nuclear_charges(plan.nuclear_charges),
      atom_count(static_cast<int>(plan.nuclei.size())),
      functions(plan.functions),
      rank(plan.functions),
      scalars(device_scalars),
      pairs(place_pairs(plan, layout)),
      fit{layout.table(plan.fit_shells), static_cast<int>(plan.fit_shells.size()), place(plan.fit_aux, layout),
          plan.fit_gaussians.place(layout)},
      nuclei(place(plan.nuclear_aux, layout)),
      atom_densities(layout.table(plan.atom_densities)),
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
  for (std::size_t n = 0; n < terms.size(); ++n) term_states.at(n) = terms[n]->place(plan, *this, spare.at(n), layout);
}

}  // namespace assay::dft
