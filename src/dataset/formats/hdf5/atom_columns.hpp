// /atoms_extra of our HDF5 files.
#pragma once

#include <map>
#include <set>
#include <string>

#include "dataset/entry.hpp"
#include "dataset/formats/hdf5/output.hpp"

namespace assay::dataset {

class AtomColumns {
 public:
  explicit AtomColumns(const hdf5::OutputFile& file) : file_(&file) {}

  void push(const Entry& entry);
  void close();

 private:
  /// Only the column of its type is used.
  struct Output {
    AtomArray::Type type;
    hdf5::Column<double> numbers;
    hdf5::Column<std::string> texts;
  };

  Output& padded_output(const AtomArray& array);
  void pad(Output& output) const;

  const hdf5::OutputFile* file_;
  std::map<std::string, Output> outputs_;  ///< By kind.
  std::set<std::string> paths_;
  std::int64_t atoms_ = 0;
};

}  // namespace assay::dataset
