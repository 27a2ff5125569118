// An HDF5 file written as columns that grow row by row. Failures are RunErrors.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "dataset/entry.hpp"
#include "dataset/formats/hdf5/handle.hpp"

namespace assay::dataset::hdf5 {

class OutputFile {
 public:
  explicit OutputFile(std::string path, const Handle& access = file_access());

  [[nodiscard]] hid_t id() const { return file_.id(); }

  /// Makes the groups on the way to it too.
  [[nodiscard]] Handle create_dataset(const std::string& path, hid_t type, const Handle& space,
                                      const Handle& creation) const;

  /// `owner` is the file or one of its datasets.
  void set_attribute(hid_t owner, const std::string& name, const Setting& value) const;

  /// Returns the result of a call to the library, or throws if it is a failure.
  hid_t check(hid_t result) const;  // NOLINT(modernize-use-nodiscard): most results are only a status.

  /// After the columns are closed.
  void close();

 private:
  std::string path_;
  Handle file_;
};

/// A dataset of int, std::int64_t, double, chem::Vector3 or std::string items. Memory holds one chunk.
template <class T>
class Column {
 public:
  /// A row is `width` items, which are pushed one by one.
  Column(const OutputFile& file, std::string path, std::string units = "", int width = 1)
      : file_(&file),
        path_(std::move(path)),
        units_(std::move(units)),
        width_(width),
        chunk_items_(kChunkItems / width * width) {}

  [[nodiscard]] std::int64_t rows() const { return (written_ + std::ssize(buffer_)) / width_; }

  void push(T item) {
    buffer_.push_back(std::move(item));
    if (std::ssize(buffer_) == chunk_items_) flush();
  }

  void append(std::span<const T> items);

  void pad_to(std::int64_t rows, const T& filler) {
    while (this->rows() < rows) push(filler);
  }

  /// Pads with NaN, of which whole chunks take no room.
  void skip_to(std::int64_t rows)
    requires std::is_same_v<T, double>;

  /// A column that is neither filled nor closed does not appear in the file.
  void close(const Settings& attributes = {});

 private:
  static constexpr std::int64_t kChunkItems = 16384;

  [[nodiscard]] hsize_t row_length() const { return std::is_same_v<T, chem::Vector3> ? 3 : width_; }
  [[nodiscard]] int rank() const { return row_length() == 1 ? 1 : 2; }
  void create();
  void flush();

  const OutputFile* file_;
  std::string path_;
  std::string units_;
  std::int64_t width_;
  std::int64_t chunk_items_;
  Handle dataset_;
  std::vector<T> buffer_;
  std::int64_t written_ = 0;  ///< Items.
};

}  // namespace assay::dataset::hdf5
