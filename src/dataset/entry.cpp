#include "dataset/entry.hpp"

#include <array>

namespace assay::dataset {

chem::Molecule Entry::molecule() const {
  chem::Molecule molecule{numbers, positions_angstrom, charge, multiplicity};
  for (chem::Vector3& position : molecule.positions_bohr) {
    for (double& x : position) x /= chem::kAngstromPerBohr;
  }
  return molecule;
}

std::string_view status_name(chem::Status status) {
  constexpr std::array<std::string_view, 5> kNames = {"converged", "not converged", "invalid", "failed", "pending"};
  return kNames.at(static_cast<std::size_t>(status));
}

}  // namespace assay::dataset
