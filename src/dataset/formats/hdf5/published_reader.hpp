// HDF5 sets in the layouts they were published in.
#pragma once

#include <optional>
#include <string_view>

#include "dataset/formats/hdf5/input.hpp"
#include "dataset/formats/reading.hpp"

namespace assay::dataset {

/// Any set with a group of arrays for each molecule or formula. A group that several links lead to is read once.
void read_published_set(const hdf5::Node& root, Reading& reading);

/// The sum of the formal charges, or nothing if a bracket atom is malformed.
std::optional<int> charge_of_smiles(std::string_view smiles);

}  // namespace assay::dataset
