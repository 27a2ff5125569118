// Series over time in bounded memory.
#pragma once

#include <cstddef>
#include <tuple>
#include <vector>

namespace assay::health {

/// Each point is the mean of equally many samples. When the points run out, neighbours are merged.
class Timeline {
 public:
  Timeline() : Timeline(240) {}
  explicit Timeline(std::size_t most_points) : most_points_(most_points / 2 * 2) {}

  /// The time, then a value for each series.
  void add(const std::vector<double>& sample) {
    columns_.resize(sample.size());
    if (in_last_ == stride_ && size() == most_points_) halve();
    if (in_last_ == stride_) in_last_ = 0;
    ++in_last_;
    for (std::size_t i = 0; i < sample.size(); ++i) {
      if (in_last_ == 1) columns_[i].push_back(0);
      columns_[i].back() += (sample[i] - columns_[i].back()) / static_cast<double>(in_last_);
    }
  }

  [[nodiscard]] std::size_t size() const { return columns_.empty() ? 0 : columns_[0].size(); }

  /// Column 0 is the time. There must be a point.
  [[nodiscard]] const std::vector<double>& column(std::size_t index) const { return columns_[index]; }

  auto fields() { return std::tie(columns_); }

 private:
  void halve() {
    for (std::vector<double>& values : columns_) {
      for (std::size_t i = 0; i < most_points_ / 2; ++i) values[i] = (values[2 * i] + values[2 * i + 1]) / 2;
      values.resize(most_points_ / 2);
    }
    in_last_ = stride_ *= 2;
  }

  std::size_t most_points_;
  std::size_t stride_ = 1;
  std::size_t in_last_ = 1;
  std::vector<std::vector<double>> columns_;
};

}  // namespace assay::health
