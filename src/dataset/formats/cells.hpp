// The cells of CSV files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay::dataset {

/// Quoted, and with a leading apostrophe if a spreadsheet would read it as a formula, number or date.
std::string text_cell(std::string_view text);

/// Empty for NaN.
std::string number_cell(double value);

/// In Hill's order: with carbon, C and H come first; all else is alphabetical.
std::string formula_of(const std::vector<int>& numbers);

}  // namespace assay::dataset
