// The HTML page: one file that holds the results, and the script of src/report/page that draws them.
#pragma once

#include <string>
#include <vector>

namespace assay::report {

struct PageInput {
  std::string name;  ///< The result's file, for the page and for messages.
  std::string json;
};

/// The page reloads itself every `refresh_seconds`, unless that is 0. Throws InputError if an input is no result.
std::string make_page(const std::vector<PageInput>& inputs, double refresh_seconds = 0);

}  // namespace assay::report
