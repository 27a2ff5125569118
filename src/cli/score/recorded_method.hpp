// The method options of `assay score`, which default to what a result file among its inputs records.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "dft/method.hpp"

namespace assay::cli {

class RecordedMethod {
 public:
  /// Declares the method's options, and notes which of them are given.
  void declare(Options& options, dft::Method& method, bool& forces);

  /// Collective. Completes the method from the first result file among `inputs`, and resolves it. Warns if a given
  /// functional is not the file's.
  void complete(const Context& context, const std::vector<std::string>& inputs, dft::Method& method) const;

 private:
  Options method_options_;
  std::set<std::string> given_;
};

}  // namespace assay::cli
