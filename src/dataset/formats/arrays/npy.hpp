#pragma once

#include <iosfwd>
#include <memory>
#include <string>

#include "dataset/formats/arrays/array.hpp"

namespace assay::dataset {

/// The NumPy array in a zip archive's member, given by its index. One of Python objects has the kind kOther: its pickle
/// is never opened.
std::unique_ptr<Array> open_npy(std::istream& stream, int member, const std::string& place);

}  // namespace assay::dataset
