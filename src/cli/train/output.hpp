#pragma once

#include <string>

#include "models/train/training.hpp"
#include "report/result.hpp"

namespace assay::cli {

/// For rank 0, which alone has the whole outcome.
struct TrainingView {
  const std::string& model;
  int full_layers;
  const models::TrainingJob& job;
  const std::vector<cluster::RankInfo>& ranks;
  const models::TrainingOutcome& outcome;

  [[nodiscard]] report::Json json() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string progress() const;
};

}  // namespace assay::cli
