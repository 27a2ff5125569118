#include "dataset/units.hpp"

#include <algorithm>
#include <initializer_list>

#include "base/text.hpp"

namespace assay::dataset {
namespace {

/// pint's "kilojoule_per_mole / nanometer" becomes "kilojoule/mole/nanometer".
std::string compact_unit(std::string_view unit) {
  constexpr std::string_view kPer = "_per_";
  std::string text = lower_case(trimmed(unit));
  for (std::size_t at = 0; (at = text.find(kPer)) != std::string::npos;) text.replace(at, kPer.size(), "/");
  std::erase(text, ' ');
  return text;
}

bool is_one_of(std::string_view unit, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, compact_unit(unit)) != names.end();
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
  if (is_one_of(unit, {"ev", "electron_volt", "electronvolt"})) return 1 / kEvPerHartree;
  if (is_one_of(unit, {"kcal/mol", "kcal/mole", "kilocalorie/mole"})) return 1 / kKcalPerMolPerHartree;
  if (is_one_of(unit, {"kj/mol", "kj/mole", "kilojoule/mole"})) return 1 / (kKcalPerMolPerHartree * kJoulePerCalorie);
  return std::nullopt;
}

std::optional<double> force_in_hartree_per_bohr(std::string_view unit) {
  if (is_one_of(unit, {"au", "a.u."})) return 1;
  const std::string text = compact_unit(unit);
  const std::size_t slash = text.rfind('/');
  if (slash == std::string::npos) return std::nullopt;
  std::string numerator = text.substr(0, slash);
  std::string denominator = text.substr(slash + 1);
  if (const std::size_t first = numerator.find('/'); denominator == "mole" && first != std::string::npos) {
    denominator = numerator.substr(first + 1);  // pint sorts them: "kilojoule / angstrom / mole".
    numerator = numerator.substr(0, first) + "/mole";
  }
  const auto energy = energy_in_hartree(numerator);
  const auto length = length_in_angstrom(denominator);
  if (!energy || !length) return std::nullopt;
  return *energy * (chem::kAngstromPerBohr / *length);
}

}  // namespace assay::dataset
