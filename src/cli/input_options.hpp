// The options that say which molecules to read and how, shared by `dft` and `convert`.
#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"
#include "dataset/reading.hpp"

namespace assay::cli {

struct InputOptions {
  std::vector<std::string> paths;
  dataset::ReadOptions reading;

  void declare(Options& options);

  /// `reading`, with its warnings going to the user and into the result.
  [[nodiscard]] dataset::ReadOptions reading_in(Context& context) const;
};

}  // namespace assay::cli
