#pragma once

#include <iosfwd>
#include <memory>
#include <string>

#include "base/zip.hpp"
#include "dataset/formats/array.hpp"

namespace assay::dataset {

/// A NumPy array inside a zip archive. One of Python objects has the kind kOther: its pickle is never opened.
std::unique_ptr<Array> open_npy(std::istream& stream, const ZipMember& member, const std::string& place);

}  // namespace assay::dataset
