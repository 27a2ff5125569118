#pragma once

#include <optional>
#include <string_view>

#include "chem/molecule.hpp"

namespace assay::dataset {

// CODATA 2018.
inline constexpr double kEvPerHartree = 27.211386245988;
inline constexpr double kKcalPerMolPerHartree = 627.5094740631;

/// Factors that take an input's labels to atomic units.
struct LabelUnits {
  double energy = 1;
  double force = 1;
};

constexpr LabelUnits with_angstrom(double hartree_per_unit) {
  return {hartree_per_unit, hartree_per_unit * chem::kAngstromPerBohr};
}

inline constexpr LabelUnits kEvAngstrom = with_angstrom(1 / kEvPerHartree);
inline constexpr LabelUnits kKcalAngstrom = with_angstrom(1 / kKcalPerMolPerHartree);

// Each gives the size of a unit by its name, in any letter case, or nothing for a name it does not know.
std::optional<double> length_in_angstrom(std::string_view unit);
std::optional<double> energy_in_hartree(std::string_view unit);
std::optional<double> force_in_hartree_per_bohr(std::string_view unit);

}  // namespace assay::dataset
