// Checks of saved matrices, which read the file as any user of the HDF5 library would.
#pragma once

#include <cmath>

#include "dataset/formats/hdf5/input.hpp"
#include "tests/dataset/helpers.hpp"

namespace assay::dataset {

/// XYZ text of chains of 2, 3, 4, 2, ... hydrogen atoms: singlets and doublets of three sizes.
inline std::string mixed_shells(int count) {
  std::string text;
  for (int i = 0; i < count; ++i) {
    const int atoms = 2 + i % 3;
    text += std::to_string(atoms) + "\nchain\n";
    for (int atom = 0; atom < atoms; ++atom) text += "H 0 0 " + std::to_string(atom * (0.7 + 1e-4 * i)) + "\n";
  }
  return text;
}

inline void keep_in_parts(StoreOptions& options, const std::string& matrices) {
  options.method[kSave] = matrices;
  options.most_embedded_bytes = 0;
}

inline std::vector<double> whole_dataset(const hdf5::Node& group, const std::string& name) {
  const auto array = group.array(name);
  return array->next_numbers(array->rows());
}

/// What made_up_result() calls for in an array: NaN for a molecule that failed, and nothing for a pending one.
inline std::vector<double> expected_block(const Entry& entry, MatrixArray array) {
  const chem::Status status = entry.result.value_or(chem::MoleculeResult()).status;
  if (status == chem::Status::kPending) return {};
  const chem::MoleculeResult result = made_up_result(entry.molecule(), parse_matrices("all"));
  const std::vector<double>& values = result.matrices[array.matrix];
  std::vector<double> block(array.block_size(shape_of(result)), kMissing);
  for (std::size_t i = 0; i < block.size() && status == chem::Status::kConverged; ++i) {
    block[i] = values[array.beta ? block.size() + i : i];
    if (array.name() == "density" && result.spin_channels == 2) block[i] += values[block.size() + i];
  }
  return block;
}

inline testing::AssertionResult holds_all_matrices(const std::string& path) {
  const hdf5::Node root = hdf5::Node::open_file(path);
  const std::vector<Entry> entries = read_results(path).entries;
  const std::vector<MatrixArray> arrays = arrays_of(saved_matrices(root.attributes()));
  for (const MatrixArray array : arrays) {
    std::vector<double> values;
    std::vector<double> offsets = {0};
    for (const Entry& entry : entries) {
      std::ranges::copy(expected_block(entry, array), std::back_inserter(values));
      offsets.push_back(static_cast<double>(values.size()));
    }
    const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
    if (!std::ranges::equal(whole_dataset(root.child("matrices"), array.name()), values, same))
      return testing::AssertionFailure() << "the values of " << array.name() << " differ";
    if (whole_dataset(root.child("offsets"), array.name()) != offsets)
      return testing::AssertionFailure() << "the offsets of " << array.name() << " differ";
  }
  return arrays.empty() ? testing::AssertionFailure() << "no matrices are saved" : testing::AssertionSuccess();
}

}  // namespace assay::dataset
