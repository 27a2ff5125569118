// Groups, datasets and attributes of an HDF5 input. Failures are InputErrors that name the file and the object.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dataset/entry.hpp"
#include "dataset/formats/arrays/array.hpp"
#include "dataset/formats/hdf5/handle.hpp"

namespace assay::dataset::hdf5 {

bool is_hdf5(const std::string& path);

/// A group or a dataset.
class Node {
 public:
  /// The root group. Messages call the file `name`, if that is given.
  static Node open_file(const std::string& path, const std::string& name = "");

  /// From the root: empty for the root itself, else as in "/atoms/positions".
  [[nodiscard]] const std::string& path() const { return path_; }
  /// The file and the path, for messages.
  [[nodiscard]] std::string place() const;
  [[nodiscard]] bool is_group() const;

  [[nodiscard]] bool has(const std::string& name) const;
  [[nodiscard]] Node child(const std::string& name) const;

  /// What tells a child from the other objects of the file, however many links lead to it.
  struct Identity {
    std::array<unsigned long, 4> address;
    bool soft_link;
    bool several_hard_links;
  };
  [[nodiscard]] Identity identity_of(const std::string& name) const;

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

  Handle handle_;
  std::string file_;
  std::string path_;
};

}  // namespace assay::dataset::hdf5
