#include "dft/slot.hpp"

namespace assay::dft {

Slot::Slot(const MoleculePlan& plan, std::size_t trial_count, ElementTables& tables, const ExchangeMemory& memory,
           SlotScalars* device_scalars, Layout& layout)
    : molecule(plan.molecule),
      nuclear_charges(plan.nuclear_charges),
      atoms(plan.atom_densities),
      origin(plan.origin),
      scalars(device_scalars),
      system(plan, tables, memory, &scalars->system, layout),
      scf(system, tables, &scalars->scf, layout),
      populations(layout.array<double>(system.atom_count)) {
  while (trials.size() < trial_count) trials.push_back({{system, layout}});
}

SlotSize size_slot(const MoleculePlan& plan, std::size_t trial_count, ElementTables& tables,
                   SlotScalars* device_scalars, std::int64_t limit_bytes) {
  const auto with = [&](const ExchangeMemory& memory) {
    SlotSize size = {memory, {}};
    const Slot sized(plan, trial_count, tables, memory, device_scalars, size.measured);
    return size;
  };
  if (tables.exchange_terms().empty()) return with({});
  SlotSize stored = with(ExchangeMemory::ample(plan));
  if (stored.measured.bytes() <= limit_bytes) return stored;
  return with(ExchangeMemory::direct(plan, limit_bytes - with({false, 0}).measured.bytes()));
}

}  // namespace assay::dft
