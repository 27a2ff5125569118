// The arrays of an input that the program does not interpret. They are copied to the output.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "dataset/entry.hpp"
#include "dataset/formats/arrays/array.hpp"

namespace assay::dataset {

class Extras {
 public:
  /// Whether one molecule's or one atom's values of this shape are a number, a vector or a tensor.
  static bool suits_molecule(const Shape& row);
  static bool suits_atom(const Shape& row);

  // Each ignores an array that holds neither numbers nor text. `attributes` may give `units` and `type`.
  void add_keys(std::string key, std::unique_ptr<Array> array);
  void add_atom_values(std::string name, std::unique_ptr<Array> array, int width, const Settings& attributes);

  /// Gives the next rows to entries that have their atoms.
  void append_to(std::vector<Entry>& entries);

 private:
  void append_keys(std::vector<Entry>& entries);

  std::vector<std::pair<std::string, std::unique_ptr<Array>>> keys_;
  std::vector<std::pair<AtomArray, std::unique_ptr<Array>>> atom_values_;
};

}  // namespace assay::dataset
