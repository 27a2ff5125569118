#include "dft/system.hpp"

#include <algorithm>
#include <utility>

#include "dft/terms/term.hpp"
#include "kernels/math/monomials.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

PairSet place_pairs(const MoleculePlan& plan, Layout& layout) {
  PairSet pairs = {layout.table(plan.shells), layout.table(plan.pairs), {}, plan.pair_gaussians.place(layout)};
  for (int order = 0; order <= kMaxHermiteOrder; ++order) {
    pairs.expansions.at(order) = layout.array<double>(std::int64_t{plan.elements.at(order)} * monomials_up_to(order));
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

MetricFactor::MetricFactor(Operators parts, int functions, Layout& layout)
    : operators(std::move(parts)),
      factor(layout.matrix(functions)),
      rank(functions),
      cholesky_scratch(layout.array<double>(InverseCholesky::kScratch)) {}

System::System(const MoleculePlan& plan, const ElementTables& tables, const EnergyTerms& terms, const SpareBytes& spare,
               SystemScalars* device_scalars, Layout& layout)
    : molecule(plan.molecule),
      nuclear_charges(plan.nuclear_charges),
      atom_count(static_cast<int>(plan.nuclei.size())),
      functions(plan.functions),
      rank(plan.functions),
      first_float_order(plan.first_float_order),
      scalars(device_scalars),
      pairs(place_pairs(plan, layout)),
      fit(plan.fits.full.place(layout)),
      nuclei(plan.nuclear_aux.place(layout)),
      atom_densities(layout.table(plan.atom_densities)),
      overlap(layout.matrix(functions)),
      core(layout.matrix(functions)),
      orthonormal(layout.matrix(functions)),
      orthonormal_transposed(layout.matrix(functions)),
      gradient(layout.array<double>(3 * centre_count())) {
  nuclei.multipoles = layout.table(plan.nuclear_multipoles);
  for (double*& tile : cholesky_scratch) tile = layout.array<double>(InverseCholesky::kScratch);
  for (const Operators& operators : tables.metrics()) metrics.emplace_back(operators, plan.fits.full.functions, layout);
  for (const int occupied : plan.occupied) channels.push_back(place_channel(plan, occupied, layout));
  density = restricted() ? channels.front().density : layout.matrix(functions);
  half_fock = restricted() ? channels.front().half_fock : layout.matrix(functions);
  for (std::size_t n = 0; n < terms.size(); ++n) term_states.at(n) = terms[n]->place(plan, *this, spare.at(n), layout);
}

}  // namespace assay::dft
