// One file or pipe: its compression and archives are taken off, and what they hold goes to the reader of its format.
#pragma once

#include <string>

#include "dataset/formats/reading.hpp"

namespace assay::dataset {

/// Throws InputError unless it holds molecules.
void read_input_file(const std::string& path, Reading& reading);

/// True for molecule files, also broken ones; false for the notes and scripts that may lie beside them.
bool may_hold_molecules(const std::string& path);

/// True for XYZ, HDF5 and .npz files that are not packed, also broken ones: all that release 0.1.0 read.
bool is_in_primary_format(const std::string& path);

}  // namespace assay::dataset
