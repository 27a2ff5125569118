// JSON as Python writes it, and its values as the fields of a molecule.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/formats/molecule_record.hpp"

namespace assay::dataset {

/// Follows the nesting of JSON text, character by character.
class JsonNesting {
 public:
  /// Returns whether the character lies outside all strings.
  bool take(char c);

  [[nodiscard]] int depth() const { return depth_; }

 private:
  int depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

/// Python's NaN and Infinity become null. Text that is no object, or is nested beyond the limit, fails the record.
nlohmann::json parse_json_object(std::string_view text, const MoleculeRecord& record);

/// Null if there is no such member, or if `object` is no object.
const nlohmann::json& member_of(const nlohmann::json& object, std::string_view key);

/// The values of a number, of nested lists or of ASE's "__ndarray__", with NaN for null; nothing for anything else.
std::optional<std::vector<double>> flat_numbers(const nlohmann::json& value);

/// Those of a member that must hold numbers.
std::vector<double> required_numbers(const nlohmann::json& object, std::string_view key, const MoleculeRecord& record);

/// Keeps a value as a key or as a per-atom array of a record that has its atoms. Larger arrays are dropped.
void add_json_field(const std::string& key, const nlohmann::json& value, MoleculeRecord& record);

}  // namespace assay::dataset
