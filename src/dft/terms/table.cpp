// The table of energy terms. Its order is that of their sums and their calls.
#include <array>

#include "dft/terms/term.hpp"

namespace assay::dft {

/// Returns null if the method has no such term.
using MakeTerm = std::unique_ptr<EnergyTerm>(const TermContext& context);

MakeTerm make_coulomb_term, make_core_potential_term, make_grid_term, make_exchange_term, make_repulsion_term,
    make_dispersion_term, make_external_term, make_solvent_term;

EnergyTerms make_terms(device::Device& device, DeviceQueue& queue, ElementTables& tables) {
  constexpr std::array kTable = {&make_solvent_term,    &make_coulomb_term,  &make_core_potential_term,
                                 &make_grid_term,       &make_exchange_term, &make_repulsion_term,
                                 &make_dispersion_term, &make_external_term};
  static_assert(kTable.size() <= kMaxTerms);
  static_assert(kTable.front() == &make_solvent_term,
                "its add_fock() needs the pairs as its begin_fock() has left them");
  EnergyTerms terms;
  for (MakeTerm* make : kTable) {
    if (auto term = make({device, queue, tables, terms.size()})) terms.push_back(std::move(term));
  }
  return terms;
}

}  // namespace assay::dft
