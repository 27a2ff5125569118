#include "dataset/formats/database/ase_row.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "dataset/limits.hpp"
#include "dataset/units.hpp"

namespace assay::dataset::database {
namespace {

/// 0 for a type that holds no plain numbers.
std::size_t width_of_type(std::string_view type) {
  if (type == "bool") return 1;
  if (!type.starts_with("int") && !type.starts_with("uint") && type != "float32" && type != "float64") return 0;
  const std::int64_t bits = parse_integer(type.substr(type.find('t') + 1)).value_or(0);
  return bits == 8 || bits == 16 || bits == 32 || bits == 64 ? static_cast<std::size_t>(bits / 8) : 0;
}

void add_ase_cell(const nlohmann::json& row, MoleculeRecord& record) {
  const auto vectors = flat_numbers(member_of(row, "cell")).value_or(std::vector<double>());
  const auto periodic = flat_numbers(member_of(row, "pbc")).value_or(std::vector<double>());
  if (vectors.size() != 9 || periodic.size() != 3 || std::ranges::count(vectors, 0.0) == 9) return;
  Cell cell;
  for (std::size_t i = 0; i < 9; ++i) {
    if (!std::isfinite(vectors[i])) record.fail("the cell holds a value that is not a finite number");
    cell.vectors[i / 3][i % 3] = vectors[i];
    cell.periodic[i / 3] = periodic[i / 3] != 0;
  }
  record.warn_if_periodic(cell);
  add_json_field("Lattice", vectors, record);
}

}  // namespace

nlohmann::json decode_numbers(std::string_view bytes, std::string_view type, const MoleculeRecord& record) {
  const std::size_t width = width_of_type(type);
  if (width == 0) return nullptr;
  if (bytes.size() % width != 0) record.fail(fmt::format("an array of {} has {} bytes", type, bytes.size()));
  nlohmann::json values = nlohmann::json::array();
  const std::uint64_t sign = type[0] == 'i' ? std::uint64_t{1} << ((8 * width) - 1) : 0;
  for (std::size_t at = 0; at < bytes.size(); at += width) {
    const std::uint64_t bits = little_endian(bytes, at, width);
    if (type[0] != 'f') {
      values.push_back(static_cast<std::int64_t>((bits ^ sign) - sign));
    } else if (width == sizeof(double)) {
      values.push_back(std::bit_cast<double>(bits));
    } else {
      values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    }
  }
  return values;
}

nlohmann::json load_array(const nlohmann::json& reference, const ByteSource& bytes_at, const MoleculeRecord& record) {
  const bool whole =
      reference.is_array() && reference.size() == 3 && reference[1].is_string() && reference[2].is_number_unsigned();
  const auto shape = whole ? flat_numbers(reference[0]) : std::nullopt;
  if (!shape) record.fail("the description of an array is damaged");
  double count = 1;
  for (const double length : *shape) count *= length;
  if (!(count >= 0 && count <= kMostAtoms * kWidestAtomArray)) return nullptr;
  const auto type = reference[1].get<std::string>();
  const std::string bytes =
      bytes_at(reference[2].get<std::uint64_t>(), static_cast<std::uint64_t>(count) * width_of_type(type));
  return {{"__ndarray__", nlohmann::json::array({reference[0], type, decode_numbers(bytes, type, record)})}};
}

void emit_ase_row(const nlohmann::json& row, MoleculeRecord& record) {
  constexpr std::array<std::string_view, 12> kNoFields = {"numbers", "positions", "energy", "forces", "cell",
                                                          "pbc",     "ctime",     "mtime",  "user",   "key_value_pairs",
                                                          "data",    "info"};
  const auto numbers = flat_numbers(member_of(row, "numbers"));
  if (!numbers) record.fail(fmt::format("has no atomic numbers, or more than the limit of {} atoms", kMostAtoms));
  record.set_atoms(*numbers, flat_numbers(member_of(row, "positions")).value_or(std::vector<double>()));
  if (!member_of(row, "energy").is_null())
    record.entry.reference_energy = required_numbers(row, "energy", record)[0] * kEvAngstrom.energy;
  if (!member_of(row, "forces").is_null())
    record.set_forces(required_numbers(row, "forces", record), kEvAngstrom.force);
  add_ase_cell(row, record);
  for (const char* group : {"key_value_pairs", "info", "data"}) {
    if (!member_of(row, group).is_object()) continue;
    for (const auto& [key, value] : row[group].items()) add_json_field(key, value, record);
  }
  for (const auto& [key, value] : row.items()) {
    const bool no_calculator = key == "calculator" && value == "unknown";
    if (!no_calculator && std::ranges::find(kNoFields, key) == kNoFields.end()) add_json_field(key, value, record);
  }
  record.emit();
}

}  // namespace assay::dataset::database
