// MolSSI's QCSchema: molecules, or the inputs and results that hold one, as a JSON object, a list, or one after
// another.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "chem/elements.hpp"
#include "dataset/formats/json_values.hpp"
#include "dataset/formats/text/readers.hpp"
#include "dataset/limits.hpp"

namespace assay::dataset::text {
namespace {

using Json = nlohmann::json;

const Json* molecule_in(const Json& object, const MoleculeRecord& record) {
  if (object.contains("symbols")) return &object;
  for (const char* key : {"molecule", "final_molecule", "initial_molecule"}) {
    if (member_of(object, key).contains("symbols")) return &object[key];
  }
  record.fail("the JSON object is no QCSchema molecule, which has 'symbols' and 'geometry', and holds none");
}

void read_qcschema_atoms(const Json& molecule, MoleculeRecord& record) {
  const Json& symbols = molecule["symbols"];
  const auto real = flat_numbers(member_of(molecule, "real"));
  if (!member_of(molecule, "real").is_null() && (!real || real->size() != symbols.size()))
    record.fail("'real' must hold true or false for each atom");
  std::vector<double> numbers;
  for (const Json& symbol : symbols) {
    const std::string word = symbol.is_string() ? symbol.get<std::string>() : symbol.dump();
    const auto number = chem::parse_atom(word);
    if (!number) record.fail(fmt::format("{} is not an element", excerpt(word)));
    numbers.push_back(real && (*real)[numbers.size()] == 0 ? chem::ghost_of(chem::element_of(*number)) : *number);
  }
  record.set_atoms(numbers, required_numbers(molecule, "geometry", record));
  record.metadata.angstrom_per_unit = chem::kAngstromPerBohr;
}

/// The total's key, or else the only fragment's.
std::optional<int> stated_integer(const Json& molecule, const char* total, const char* of_fragments,
                                  const MoleculeRecord& record) {
  const char* const key = member_of(molecule, total).is_null() ? of_fragments : total;
  if (member_of(molecule, key).is_null()) return std::nullopt;
  const std::vector<double> values = required_numbers(molecule, key, record);
  if (values.size() != 1) record.fail(fmt::format("'{}' holds {} values; give one as '{}'", key, values.size(), total));
  return record.whole_number(key, values[0]);
}

void read_qcschema_labels(const Json& result, MoleculeRecord& record) {
  if (member_of(result, "success") == false) return;
  const Json& job = result.contains("input_data") ? member_of(result["input_data"], "specification") : result;
  const Json& properties = member_of(result, "properties");
  const auto label = [&](const char* property, const char* driver) {
    const Json& value = member_of(properties, property);
    return flat_numbers(value.is_null() && member_of(job, "driver") == driver ? member_of(result, "return_result")
                                                                              : value);
  };
  auto energies = label("return_energy", "energy");
  if (!energies && result.contains("final_molecule")) energies = flat_numbers(member_of(result, "energies"));
  if (energies && !energies->empty()) record.entry.reference_energy = energies->back();
  if (const auto gradient = label("return_gradient", "gradient")) record.set_forces(*gradient, -1);
  for (const char* key : {"method", "basis"})
    add_json_field(fmt::format("model_{}", key), member_of(member_of(job, "model"), key), record);
}

void add_members(const Json& object, std::initializer_list<std::string_view> left_out, MoleculeRecord& record) {
  if (!object.is_object()) return;
  for (const auto& [key, value] : object.items()) {
    if (std::ranges::find(left_out, key) == left_out.end()) add_json_field(key, value, record);
  }
}

void read_qcschema_object(std::string_view text, MoleculeRecord& record) {
  const Json object = parse_json_object(text, record);
  const Json& molecule = *molecule_in(object, record);
  read_qcschema_atoms(molecule, record);
  record.metadata.charge = stated_integer(molecule, "molecular_charge", "fragment_charges", record);
  record.metadata.multiplicity = stated_integer(molecule, "molecular_multiplicity", "fragment_multiplicities", record);
  add_members(molecule,
              {"symbols", "geometry", "real", "molecular_charge", "molecular_multiplicity", "fragment_charges",
               "fragment_multiplicities", "fragments", "atomic_numbers", "atom_labels", "connectivity", "schema_name",
               "schema_version", "validated", "provenance", "fix_com", "fix_orientation", "identifiers", "extras"},
              record);
  add_members(member_of(molecule, "identifiers"), {}, record);
  add_members(member_of(molecule, "extras"), {}, record);
  if (&molecule != &object) {
    read_qcschema_labels(object, record);
    add_members(member_of(object, "properties"), {"return_energy", "return_gradient", "return_hessian"}, record);
    add_members(member_of(object, "extras"), {"qcvars"}, record);
  }
  record.emit();
}

}  // namespace

bool begins_as_qcschema(const FileHead& head) {
  const auto first = std::ranges::find_if_not(head.lines, &std::string::empty);
  return first != head.lines.end() && first->find_first_of("{[") == 0 &&
         std::ranges::any_of(head.lines, [](const std::string& line) {
           return line.find("\"symbols\"") != std::string::npos || line.find("\"qcschema_") != std::string::npos;
         });
}

void read_qcschema(std::istream& stream, Reading& reading) {
  const auto next_record = [&] {
    return MoleculeRecord(reading, fmt::format("{}[{}]", reading.path(), reading.count_in_file()));
  };
  TextDecoder decoder(stream, reading.path());
  JsonNesting nesting;
  std::string object;
  int outer_depth = 0;
  for (std::string block; decoder.append_block(block); block.clear()) {
    for (const char c : block) {
      if (object.empty()) outer_depth = nesting.depth();
      nesting.take(c);
      if (object.empty() && c != '{') {
        if (std::string_view("[], \t\r\n\xEF\xBB\xBF").find(c) == std::string_view::npos)
          next_record().fail("is not a JSON object");
        continue;
      }
      object += c;
      if (nesting.depth() > outer_depth) continue;
      MoleculeRecord record = next_record();
      read_qcschema_object(std::exchange(object, {}), record);
      if (reading.full()) return;
    }
    if (std::ssize(object) > kLargestRecordBytes)
      next_record().fail(fmt::format("the JSON object is larger than the limit of {} MiB", kLargestRecordBytes >> 20));
  }
  if (nesting.depth() != 0) next_record().fail("the JSON is cut short, or its brackets do not match");
}

}  // namespace assay::dataset::text
