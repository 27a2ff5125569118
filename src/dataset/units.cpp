#include "dataset/units.hpp"

#include <algorithm>
#include <initializer_list>

#include "base/text.hpp"

namespace assay::dataset {
namespace {

bool is_one_of(std::string_view unit, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, lower_case(trimmed(unit))) != names.end();
}

}  // namespace

std::optional<double> length_in_angstrom(std::string_view unit) {
  if (is_one_of(unit,
                {"angstrom", "angstroms", "ang", "a", "\u00C5", "\u212B", "\u00E5ngstr\u00F6m", "\u00C5ngstr\u00F6m"}))
    return 1;
  if (is_one_of(unit, {"bohr", "bohrs", "au", "a.u."})) return chem::kAngstromPerBohr;
  if (is_one_of(unit, {"nm", "nanometer", "nanometers", "nanometre"})) return 10;
  return std::nullopt;
}

std::optional<double> energy_in_hartree(std::string_view unit) {
  constexpr double kJoulePerCalorie = 4.184;
  if (is_one_of(unit, {"hartree", "hartrees", "ha", "eh", "au", "a.u."})) return 1;
  if (is_one_of(unit, {"ev"})) return 1 / kEvPerHartree;
  if (is_one_of(unit, {"kcal/mol"})) return 1 / kKcalPerMolPerHartree;
  if (is_one_of(unit, {"kj/mol"})) return 1 / (kKcalPerMolPerHartree * kJoulePerCalorie);
  return std::nullopt;
}

std::optional<double> force_in_hartree_per_bohr(std::string_view unit) {
  if (is_one_of(unit, {"au", "a.u."})) return 1;
  const std::size_t slash = unit.rfind('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const auto energy = energy_in_hartree(unit.substr(0, slash));
  const auto length = length_in_angstrom(unit.substr(slash + 1));
  if (!energy || !length) return std::nullopt;
  return *energy * (chem::kAngstromPerBohr / *length);
}

}  // namespace assay::dataset
