// An input's other per-atom values, such as partial charges, which are carried through unchanged.
#pragma once

#include <string>
#include <tuple>
#include <vector>

namespace assay::dataset {

struct AtomArray {
  /// Extended XYZ's letters.
  enum class Type : char { kReal = 'R', kInteger = 'I', kLogical = 'L', kText = 'S' };

  std::string name;
  Type type = Type::kReal;
  int width = 1;  ///< Values for each atom.
  std::string units;
  std::vector<double> numbers;     ///< Unless it is text. True is 1.
  std::vector<std::string> texts;  ///< If it is.

  bool operator==(const AtomArray&) const = default;

  /// In the order in which they are stored.
  auto fields() { return std::tie(name, type, width, units, numbers, texts); }

  /// Arrays of different molecules share a dataset if this is equal.
  [[nodiscard]] std::string kind() const;

  /// Whether it holds only NaN or empty texts, which is how files mark it as missing.
  [[nodiscard]] bool is_missing() const;
};

/// The type that a letter names, in either case; text for any other.
AtomArray::Type atom_array_type(const std::string& letter);

/// Replaces what a dataset's name or a column's name in XYZ cannot hold.
void make_plain_name(std::string& name);

}  // namespace assay::dataset
