// Conformations stored as arrays with a row for each: the common shape of .npz files and of published HDF5 sets.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "dataset/array.hpp"
#include "dataset/reading.hpp"
#include "dataset/units.hpp"

namespace assay::dataset {

/// Arrays with a value or a short vector for each molecule, which become its extra keys.
class ExtraColumns {
 public:
  /// Whether an array of this shape holds a value for each of the molecules.
  static bool fits(const Shape& shape, std::int64_t molecules);

  /// Passes over an array that holds neither numbers nor text.
  void add(std::string key, std::unique_ptr<Array> array);

  /// Appends the next rows to the entries' extra keys.
  void append_to(std::vector<Entry>& entries);

 private:
  std::vector<std::pair<std::string, std::unique_ptr<Array>>> columns_;
};

/// Takes `count` vectors off the front of `values`, scaled.
std::vector<chem::Vector3> take_vectors(std::span<const double>& values, std::size_t count, double scale);

/// Empties forces that are all NaN, which is how files mark them as missing.
void drop_if_missing(std::vector<chem::Vector3>& forces);

struct Frames {
  std::unique_ptr<Array> positions;  ///< (M, N, 3), or (N, 3) for a single conformation.
  std::unique_ptr<Array> numbers;    ///< (N) or (M, N): atomic numbers or symbols.
  std::unique_ptr<Array> energies;   ///< Optional.
  std::unique_ptr<Array> forces;     ///< Optional.
  LabelUnits units;
  Stated stated;
  std::string name;          ///< If empty, the file's.
  std::string source;        ///< A conformation's number is added to it, as to the name.
  std::string shared_extra;  ///< Keys that hold for every conformation.
  ExtraColumns extra;

  /// M, after a check of the positions' shape.
  [[nodiscard]] std::int64_t count() const;
};

void read_frames(Frames& frames, Reading& reading);

}  // namespace assay::dataset
