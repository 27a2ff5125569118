#include "dataset/formats/arrays/array_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "dataset/units.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset {
namespace {

struct RoleNames {
  std::string_view role;
  std::string_view usual;  ///< Each between blanks.
  std::optional<double> (*size_of_unit)(std::string_view);
};

/// In the order of ArrayRole.
constexpr std::array<RoleNames, 8> kRoleNames = {{
    {"positions", " positions position pos coordinates coords coord conformations geometry geometries xyz atxyz r ",
     length_in_angstrom},
    {"elements",
     " atomic_numbers atomic_number atom_numbers numbers nuclear_charges atnum z species elements symbols "
     "atomic_symbols"
     " atoms ",
     nullptr},
    {"energy", " energy energies total_energy dft_total_energy dft_energy ref_energy wb97x_dz.energy e ",
     energy_in_hartree},
    {"forces", " forces force dft_total_force dft_forces ref_forces wb97x_dz.forces f ", force_in_hartree_per_bohr},
    {"gradient", " gradient gradients dft_total_gradient ", force_in_hartree_per_bohr},
    {"natoms", " natoms n_atoms num_atoms n ", nullptr},
    {"charge", " charge total_charge ", nullptr},
    {"multiplicity", " multiplicity mult spin_multiplicity per_system_spin_multiplicity ", nullptr},
}};

const RoleNames& names_of_role(ArrayRole role) { return kRoleNames.at(static_cast<std::size_t>(role)); }

}  // namespace

std::string_view role_name(ArrayRole role) { return names_of_role(role).role; }

std::optional<std::size_t> rank_of_name(ArrayRole role, std::string_view name) {
  const std::size_t at = names_of_role(role).usual.find(' ' + lower_case(name) + ' ');
  return at == std::string_view::npos || name.find(' ') != std::string_view::npos ? std::nullopt : std::optional(at);
}

std::optional<double> unit_of_role(ArrayRole role, std::string_view unit) {
  const auto size_of = names_of_role(role).size_of_unit;
  return size_of == nullptr ? std::nullopt : size_of(unit);
}

bool names_atom_values(const std::string& name) {
  constexpr std::array<std::string_view, 18> kMarks = {"charge",  "force",  "gradient",     "mbis",    "0for", "wfor",
                                                       "hchg",    "hvol",   "hrat",         "hvdip",   "atc6", "atpol",
                                                       "magmoms", "masses", "mass_numbers", "momenta", "tags", "spins"};
  const std::string lower = lower_case(name);
  return name == "hDIP" || name == "vdwR" ||
         std::ranges::any_of(kMarks, [&](std::string_view mark) { return lower.find(mark) != std::string::npos; });
}

ArrayMap parse_array_map(std::string_view text) {
  ArrayMap map;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
    const std::size_t equals = item.find('=');
    const auto* const row =
        std::ranges::find(kRoleNames, lower_case(trimmed(item.substr(0, equals))), &RoleNames::role);
    std::string_view name = trimmed(item.substr(equals + 1));
    if (equals == std::string_view::npos || row == kRoleNames.end() || name.empty()) {
      throw InputError(
          fmt::format("{} is not ROLE=NAME or ROLE=NAME:UNIT; the roles are positions, elements, energy, "
                      "forces, gradient, natoms, charge and multiplicity",
                      excerpt(item)));
    }
    const auto role = static_cast<ArrayRole>(row - kRoleNames.begin());
    std::optional<double> unit;
    if (const std::size_t colon = name.rfind(':'); colon != std::string_view::npos && row->size_of_unit != nullptr) {
      unit = row->size_of_unit(name.substr(colon + 1));
      if (!unit) throw InputError(fmt::format("{} is no known unit of {}", excerpt(name.substr(colon + 1)), row->role));
      name = trimmed(name.substr(0, colon));
    }
    if (!map.try_emplace(role, MappedArray{std::string(name), unit}).second)
      throw InputError(fmt::format("{} is given twice", row->role));
  }
  if (map.contains(ArrayRole::kForces) && map.contains(ArrayRole::kGradient))
    throw InputError("give forces or gradient, not both");
  return map;
}

}  // namespace assay::dataset
