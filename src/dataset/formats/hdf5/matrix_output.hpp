// /matrices and /offsets of a result file.
#pragma once

#include <vector>

#include "dataset/entry.hpp"
#include "dataset/formats/hdf5/matrix_input.hpp"
#include "dataset/formats/hdf5/output.hpp"

namespace assay::dataset {

/// If the settings name a folder of parts, the arrays are virtual datasets over those; otherwise the values are copied.
class MatrixColumns {
 public:
  MatrixColumns(const hdf5::OutputFile& file, const Settings& settings);

  void push(const Entry& entry);
  void close();

 private:
  struct Output {
    MatrixArray array;
    hdf5::Column<std::int64_t> offsets;
    hdf5::Column<double> copied;
    std::vector<hdf5::Extent> extents;
    std::int64_t size = 0;
  };

  void link(Output& output, const StoredBlock& block, std::int64_t size) const;
  void create_virtual(const Output& output) const;

  const hdf5::OutputFile* file_;
  std::string folder_;
  std::vector<Output> outputs_;
  BlockReader reader_;
  std::int64_t molecules_ = 0;
};

}  // namespace assay::dataset
