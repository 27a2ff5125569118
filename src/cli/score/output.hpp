// What `assay score` prints, and its part of the JSON result.
#pragma once

#include <string>

#include "cli/command.hpp"
#include "score/workload.hpp"

namespace assay::cli {

/// On rank 0.
class ScoreReport {
 public:
  ScoreReport(const Context& context, const score::ScoreOptions& options, dataset::Settings method)
      : context_(context), options_(&options), method_(std::move(method)) {}

  void begin() { began_ = labelling::Clock::now(); }
  void show_progress(const cluster::QueueProgress& progress);
  void show_result(const score::ScoreResult& result) const;

  /// The flat summary under the script's keys.
  static std::string summary_text(const score::ScoreResult& result);

 private:
  void warn_of(const score::ScoreResult& result) const;

  Context context_;
  const score::ScoreOptions* options_;
  dataset::Settings method_;
  labelling::Clock::time_point began_;
  double shown_at_seconds_ = 0;
};

}  // namespace assay::cli
