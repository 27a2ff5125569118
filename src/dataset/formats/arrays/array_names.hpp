// What the name of an array in an HDF5 or .npz file says about its meaning.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace assay::dataset {

enum class ArrayRole : std::uint8_t {
  kPositions,
  kElements,
  kEnergy,
  kForces,
  kGradient,
  kAtomCounts,
  kCharge,
  kMultiplicity
};

/// As --arrays spells it.
std::string_view role_name(ArrayRole role);

/// The place of a name, in any letter case, among the usual ones of a role, of which the first counts most.
std::optional<std::size_t> rank_of_name(ArrayRole role, std::string_view name);

/// The size of a unit of the role's quantity: in angstrom, hartree or hartree/bohr.
std::optional<double> unit_of_role(ArrayRole role, std::string_view unit);

/// The name decides where the shape is ambiguous, as between the charges and the dipole of a molecule of three atoms.
bool names_atom_values(const std::string& name);

struct MappedArray {
  std::string name;
  std::optional<double> unit;
};
using ArrayMap = std::map<ArrayRole, MappedArray>;

/// From "ROLE=NAME[:UNIT],...". Throws InputError.
ArrayMap parse_array_map(std::string_view text);

}  // namespace assay::dataset
