// The atoms of a quantum chemistry program's input: Cartesian coordinates or a Z-matrix, with variables and dummies.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "dataset/formats/text/lines.hpp"

namespace assay::dataset::text {

class GeometryBlock {
 public:
  explicit GeometryBlock(const Lines& lines) : lines_(&lines) {}

  /// A label and x, y, z.
  void add_cartesian(const Fields& fields);

  /// A label and up to three pairs of an earlier atom and a value: a distance, then an angle and a dihedral in degrees.
  void add_internal(const Fields& fields);

  void define(std::string_view variable, double value);
  [[nodiscard]] bool has_undefined_variables() const;

  /// Adds all atoms but the dummies.
  void add_to(MoleculeRecord& record) const;

 private:
  struct Row {
    std::string label;  ///< In lower case.
    int number = 0;     ///< 0 for a dummy.
    bool cartesian = false;
    std::vector<std::size_t> references;
    std::vector<std::string> values;  ///< Numbers, or variables with or without a sign.
  };

  Row& add_row(std::string_view label);
  void add_value(Row& row, std::string_view word);
  [[nodiscard]] std::size_t reference(std::string_view word) const;
  [[nodiscard]] double value_of(const std::string& word, const MoleculeRecord& record) const;

  const Lines* lines_;
  std::vector<Row> rows_;
  std::map<std::string, std::optional<double>> variables_;  ///< Those that the rows use.
};

}  // namespace assay::dataset::text
