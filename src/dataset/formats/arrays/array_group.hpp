// Named arrays that belong together, as in an .npz file or an HDF5 group, and the molecules that they hold.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dataset/formats/arrays/array.hpp"
#include "dataset/formats/frames.hpp"

namespace assay::dataset {

class ArrayGroup {
 public:
  ArrayGroup() = default;
  virtual ~ArrayGroup() = default;
  ArrayGroup(const ArrayGroup&) = delete;
  ArrayGroup& operator=(const ArrayGroup&) = delete;

  /// In name order. Some may be no arrays.
  [[nodiscard]] virtual const std::vector<std::string>& names() const = 0;

  /// Nothing for a name that is no array's.
  [[nodiscard]] virtual std::optional<Shape> shape(const std::string& name) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Array> open(const std::string& name) const = 0;
  [[nodiscard]] virtual Settings attributes_of(const std::string& name) const = 0;

  /// The group's own attributes.
  [[nodiscard]] virtual Settings attributes() const = 0;

  /// An attribute of the whole file, or an empty text.
  [[nodiscard]] virtual std::string file_attribute(const std::string& name) const = 0;

  /// For messages.
  [[nodiscard]] virtual std::string place() const = 0;
};

/// The names of a published set's arrays, and their units where the file gives none.
struct SetLayout {
  std::string_view set;
  std::string_view numbers;
  std::string_view positions;
  std::string_view energies;
  std::string_view forces;
  double energy_unit;
  std::optional<double> force_unit;  ///< If there is none, that of the energies over that of the positions.
  double length_unit = 1;            ///< NaN if the caller decides.
};

/// Fills `frames`, which has its name and source, from the arrays that --arrays names, or else those of a layout, or
/// else those with the usual names. Returns the layout, which is empty for names of none; nothing if there are no
/// positions.
std::optional<SetLayout> find_frames(const ArrayGroup& group, std::span<const SetLayout> layouts, Reading& reading,
                                     Frames& frames);

}  // namespace assay::dataset
