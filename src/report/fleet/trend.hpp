// The course of each rate over many results, and the rules that find a decline and a slow part.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "report/fleet/digest.hpp"

namespace assay::report {

inline constexpr double kDefaultDecline = 0.05;

struct Trend {
  int metric = 0;
  Component component;       ///< As the latest result has it. A new card begins a new trend.
  std::vector<int> results;  ///< Ascending, with a value for each.
  std::vector<double> values;
  double earlier = 0, recent = 0;
  double tolerance_factor = 0;  ///< Of the latest value.
  double of_fleet = 0;          ///< The median of the recent levels of all parts.
  bool declines = false;
  bool is_slow = false;  ///< Beside the fleet, which a node that ran by itself could not see.

  [[nodiscard]] double change() const { return recent / earlier - 1; }
};

struct Trends {
  std::vector<Metric> metrics;
  std::vector<Trend> all;  ///< Those that decline first, and the steepest of them first.

  /// "n1 GPU 3: gemm-fp16 fell by 6%, from 739 to 694 TFLOPS".
  [[nodiscard]] std::string describe(const Trend& trend) const;

  /// "n1 GPU 3: gemm-fp16 gives 590 TFLOPS, where the fleet's median is 739".
  [[nodiscard]] std::string describe_gap(const Trend& trend) const;
};

/// `results` are in the order of their dates. `least_decline` is a fraction.
Trends find_trends(std::span<const Digest> results, double least_decline);

/// Three digits, and no exponent for the rates that occur.
std::string rate_text(double value);

}  // namespace assay::report
