// A count against time, in bounded memory however long the run.
#pragma once

#include <cstdint>
#include <vector>

namespace assay::report {

class Timeline {
 public:
  /// Keeps the sample if it is far enough from the last. A full time line drops every other one and doubles the gap.
  void add(double seconds, std::int64_t count) {
    if (!seconds_.empty() && seconds - seconds_.back() < gap_seconds_) return;
    seconds_.push_back(seconds);
    counts_.push_back(count);
    if (seconds_.size() <= kMostSamples) return;
    halve(seconds_);
    halve(counts_);
    gap_seconds_ = 2 * (seconds - seconds_.front()) / kMostSamples;
  }

  /// A copy that ends with this sample, however near to the last.
  [[nodiscard]] Timeline ended_at(double seconds, std::int64_t count) const {
    Timeline whole = *this;
    if (!seconds_.empty() && seconds <= seconds_.back()) {
      whole.counts_.back() = count;
    } else {
      whole.seconds_.push_back(seconds);
      whole.counts_.push_back(count);
    }
    return whole;
  }

  [[nodiscard]] const std::vector<double>& seconds() const { return seconds_; }
  [[nodiscard]] const std::vector<std::int64_t>& counts() const { return counts_; }

 private:
  static constexpr std::size_t kMostSamples = 128;

  template <typename T>
  static void halve(std::vector<T>& samples) {
    for (std::size_t i = 0; 2 * i < samples.size(); ++i) samples[i] = samples[2 * i];
    samples.resize((samples.size() + 1) / 2);
  }

  double gap_seconds_ = 0.5;
  std::vector<double> seconds_;
  std::vector<std::int64_t> counts_;
};

}  // namespace assay::report
