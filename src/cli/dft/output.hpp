// What `assay dft` tells the user and adds to the JSON result.
#pragma once

#include <optional>
#include <string>

#include "cli/command.hpp"
#include "labelling/workload.hpp"
#include "report/timeline.hpp"

namespace assay::cli {

// These serve `assay score` too.
std::string method_text(const dataset::Settings& method);
report::Json method_json(const dataset::Settings& method);
report::Json ranks_json(const std::vector<labelling::RankReport>& ranks);

/// Every second at first and every minute in the end, so that a week's log stays readable.
bool progress_is_due(double seconds, double shown_at_seconds);

/// `computed` molecules have taken `seconds`.
std::string progress_text(const cluster::QueueProgress& all, std::int64_t computed, double seconds);

class DftReport {
 public:
  DftReport(Context& context, std::string output, dataset::Settings method)
      : console_(&context.console), result_(&context.result), output_(std::move(output)), method_(std::move(method)) {}

  /// Also keeps the result's counts current, for a job that ends abruptly.
  void show_progress(const labelling::Progress& progress);

  /// `verified` says whether the results match labels that are known to be right, if there are such.
  void show_result(const labelling::WorkloadResult& result, std::optional<bool> verified) const;

 private:
  const report::Console* console_;
  report::Result* result_;
  std::string output_;
  dataset::Settings method_;
  double shown_at_seconds_ = 0;
  report::Timeline computed_;
};

}  // namespace assay::cli
