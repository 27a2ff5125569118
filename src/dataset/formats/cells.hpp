// The cells of CSV files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay::dataset {

/// Quotes alone do not keep a cell text in a spreadsheet; a leading apostrophe does.
std::string text_cell(std::string_view text);

/// Empty for NaN.
std::string number_cell(double value);

/// In Hill's order: with carbon, C and H come first; all else is alphabetical.
std::string formula_of(const std::vector<int>& numbers);

}  // namespace assay::dataset
