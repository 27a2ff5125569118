// An HDF5 file written as columns that grow row by row. Failures are RunErrors.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dataset/entry.hpp"
#include "dataset/hdf5.hpp"

namespace assay::dataset::hdf5 {

class OutputFile {
 public:
  explicit OutputFile(std::string path);

  [[nodiscard]] hid_t id() const { return file_.id(); }

  /// `owner` is the file or one of its datasets.
  void set_attribute(hid_t owner, const std::string& name, const Setting& value) const;

  /// Returns the result of a call to the library, unless it tells of a failure.
  hid_t check(hid_t result) const;  // NOLINT(modernize-use-nodiscard): most results are only a status.

  /// After the columns are closed.
  void close();

 private:
  std::string path_;
  Handle file_;
};

/// A dataset of int, double, chem::Vector3 or std::string rows. Memory holds one chunk.
template <class T>
class Column {
 public:
  Column(const OutputFile& file, std::string path, std::string units = "")
      : file_(&file), path_(std::move(path)), units_(std::move(units)) {}

  [[nodiscard]] std::int64_t rows() const { return written_ + std::ssize(buffer_); }

  void push(T value) {
    buffer_.push_back(std::move(value));
    if (buffer_.size() == kChunkRows) flush();
  }

  void pad_to(std::int64_t rows, const T& filler) {
    while (this->rows() < rows) push(filler);
  }

  /// A column that is neither filled nor closed does not appear in the file.
  void close();

 private:
  static constexpr std::size_t kChunkRows = 16384;

  void create();
  void flush();

  const OutputFile* file_;
  std::string path_;
  std::string units_;
  Handle dataset_;
  std::vector<T> buffer_;
  std::int64_t written_ = 0;
};

}  // namespace assay::dataset::hdf5
