#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace assay::models {

/// In seconds; all 0 if nothing was timed.
struct Spread {
  double mean = 0;
  double median = 0;
  double p90 = 0;
  double p95 = 0;
  double p99 = 0;
  double min = 0;
  double max = 0;
};

/// Any number of durations in bounded memory. They are counted in bins 0.1% wide, which limits only the percentiles.
class Timings {
 public:
  void add(double seconds);
  void add(const Timings& other);

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] double total() const { return total_; }
  [[nodiscard]] Spread spread() const;

  /// For sending to another rank. unpack() takes its own numbers off the front.
  void pack(std::vector<double>& numbers) const;
  static Timings unpack(std::span<const double>& numbers);

 private:
  /// The smallest duration that at least `fraction` of them do not exceed.
  [[nodiscard]] double percentile(double fraction) const;

  std::map<int, std::int64_t> bins_;
  std::int64_t count_ = 0;
  double total_ = 0;
  double min_ = 0;
  double max_ = 0;
};

}  // namespace assay::models
