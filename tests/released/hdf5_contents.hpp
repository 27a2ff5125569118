// Compares HDF5 files through the library alone, as another program would read them.
#pragma once

#include <filesystem>

namespace assay::test {

/// Every dataset and attribute of `released` must be in `today`, with its type, its shape and its values. A tolerance
/// is for values that were computed again: an SCF may then take other cycles, and an orbital have the other sign.
void expect_released_contents(const std::filesystem::path& released, const std::filesystem::path& today,
                              double tolerance = 0);

}  // namespace assay::test
