// Conformations stored as arrays with a row for each: the common shape of .npz files and of published HDF5 sets.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dataset/formats/arrays/array.hpp"
#include "dataset/formats/extras.hpp"
#include "dataset/formats/reading.hpp"
#include "dataset/units.hpp"

namespace assay::dataset {

/// Takes `count` vectors off the front of `values`, scaled.
std::vector<chem::Vector3> take_vectors(std::span<const double>& values, std::size_t count, double scale);

/// Empties forces that are all NaN, which is how files mark them as missing.
void drop_if_missing(std::vector<chem::Vector3>& forces);

struct Frames {
  std::unique_ptr<Array> positions;       ///< (M, N, 3), or (N, 3) for a single conformation.
  std::unique_ptr<Array> numbers;         ///< (N) or (M, N): atomic numbers or symbols.
  std::unique_ptr<Array> atom_counts;     ///< Optional: then the atoms of all molecules follow each other along N.
  std::unique_ptr<Array> energies;        ///< Optional.
  std::unique_ptr<Array> forces;          ///< Optional.
  std::unique_ptr<Array> charges;         ///< Optional, in place of that in `metadata`.
  std::unique_ptr<Array> multiplicities;  ///< Likewise.
  double only_energy = kMissing;          ///< In hartree, of a single conformation without `energies`.
  LabelUnits units;
  FileMetadata metadata;
  std::string name;          ///< If empty, the file's.
  std::string source;        ///< A conformation's number is added to it, as to the name.
  std::string shared_extra;  ///< Keys that hold for every conformation.
  Extras extra;

  /// M, after a check of the positions' shape.
  [[nodiscard]] std::int64_t count() const;

  /// Whether take() has a use for an array of this shape; any other need not be opened.
  [[nodiscard]] bool can_take(const Shape& shape) const;

  /// Takes any other array of the input as charges, multiplicities, extra keys or per-atom values, if it can be that.
  void take(const std::string& key, std::unique_ptr<Array> array, const Settings& attributes = {});

  /// The same for one value that holds for every conformation.
  void take(const std::string& key, const std::string& value);
};

void read_frames(Frames& frames, Reading& reading);

}  // namespace assay::dataset
