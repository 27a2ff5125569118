#include "dft/slot.hpp"

#include <algorithm>

#include "dft/kohn_sham.hpp"
#include "dft/properties/stability.hpp"
#include "dft/setup/inverse_root.hpp"

namespace assay::dft {

Slot::Slot(const MoleculePlan& plan, const Job& job, const ElementTables& tables, const EnergyTerms& terms,
           const SpareBytes& spare, SlotScalars* device_scalars, Layout& layout)
    : atoms(plan.atom_densities),
      origin(plan.origin),
      scalars(device_scalars),
      system(plan, tables, terms, spare, &scalars->system, layout),
      scf(system, {tables.method(), shortcuts_of(terms, system)}, &scalars->scf, layout),
      populations(layout.array<double>(system.atom_count)),
      core(plan, tables.basis(), layout),
      analyses(place_analyses({job.outputs.properties, plan, tables.basis(), system, layout})),
      outputs(job.outputs),
      state_rule(job.state_rule) {
  if (outputs.properties.contains(chem::Property::kPolarizability))
    polarisability = std::make_unique<Polarisability>(scf, layout);
  using enum chem::Matrix;
  const bool saves_fock = std::ranges::any_of(std::array{kFock, kOrbitals, kOrbitalEnergies},
                                              [&](chem::Matrix matrix) { return outputs.matrices.contains(matrix); });
  if (saves_fock || polarisability || needs_stability_test(tables.method(), *this)) scf.policy.require_precise_matrix();
  while (given.size() < job.given.size()) given.push_back({{system, layout}});
}

std::vector<Slot*> wanting_forces(std::span<Slot* const> slots) {
  std::vector<Slot*> found(slots.begin(), slots.end());
  std::erase_if(found, [](const Slot* slot) { return !slot->outputs.forces; });
  return found;
}

std::int64_t eigensolver_bytes(const MoleculePlan& plan) {
  return std::max(Matrix{nullptr, plan.functions}.elements() * std::int64_t{sizeof(double)} * 33 / 8,
                  inverse_root_bytes(plan.functions) + inverse_root_bytes(plan.fits.full.functions));
}

SlotSize size_slot(const MoleculePlan& plan, const Job& job, const ElementTables& tables, const EnergyTerms& terms,
                   SlotScalars* device_scalars, std::int64_t limit_bytes) {
  SlotSize size;
  const auto bytes_left = [&] {
    size.measured = {};
    const Slot sized(plan, job, tables, terms, size.spare, device_scalars, size.measured);
    return limit_bytes - size.measured.bytes();
  };
  size.spare.fill(EnergyTerm::kUnlimited);
  if (bytes_left() >= 0) return size;
  size.spare.fill(0);
  std::int64_t left = bytes_left();
  for (std::size_t n = 0; n < terms.size() && left > 0; ++n) {
    size.spare.at(n) = left;
    left = bytes_left();
  }
  return size;
}

}  // namespace assay::dft
