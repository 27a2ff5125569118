// Groups, datasets and attributes of an HDF5 input. Failures are InputErrors that name the file and the object.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dataset/entry.hpp"
#include "dataset/formats/array.hpp"
#include "dataset/formats/hdf5/handle.hpp"

namespace assay::dataset::hdf5 {

bool is_hdf5(const std::string& path);

/// A group or a dataset.
class Node {
 public:
  /// The root group.
  static Node open_file(const std::string& path);

  /// From the root: empty for the root itself, else as in "/atoms/positions".
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_group() const;

  [[nodiscard]] bool has(const std::string& name) const;
  [[nodiscard]] Node child(const std::string& name) const;

  /// In name order.
  [[nodiscard]] std::vector<std::string> child_names() const;

  /// The shape of a dataset, without any check of its size.
  [[nodiscard]] Shape shape() const;

  [[nodiscard]] std::unique_ptr<Array> array(const std::string& name) const;

  /// What a flat virtual dataset consists of; nothing for any other dataset.
  [[nodiscard]] std::vector<Extent> extents() const;

  /// The attributes that hold one number or one text.
  [[nodiscard]] Settings attributes() const;

  /// The size of the unit that the attribute `units` names, if there is one. Refuses a name that `size_of` lacks.
  [[nodiscard]] std::optional<double> unit(std::optional<double> (*size_of)(std::string_view)) const;

  [[noreturn]] void fail(const std::string& cause) const;

 private:
  Node(Handle handle, std::string file, std::string path)
      : handle_(std::move(handle)), file_(std::move(file)), path_(std::move(path)) {}

  [[nodiscard]] std::string place() const;

  Handle handle_;
  std::string file_;
  std::string path_;
};

}  // namespace assay::dataset::hdf5
