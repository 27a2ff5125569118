// The figures of steps that a plan repeats on more and more nodes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "report/result.hpp"

namespace assay::cli {

class Scaling {
 public:
  struct Trial {
    std::string step;
    int nodes;
    int ranks;
  };

  /// Takes the LU's and the collectives' figures from what one trial has added to the result. Trials of a step come in
  /// ascending order.
  void add(const Trial& trial, const report::Json& added);

  [[nodiscard]] bool empty() const { return points_.empty(); }
  [[nodiscard]] report::Json rows() const;

  /// Ramble's summaries of the LU and of the collectives, and the efficiencies.
  [[nodiscard]] std::string tables() const;

 private:
  struct Point {
    Trial trial;
    bool is_lu;
    std::string workload;
    std::int64_t size;  ///< The matrix's order, or bytes.
    double rate;        ///< GFLOPS, or the bus bandwidth in GB/s.
    double unit_rate;   ///< What stays the same under perfect scaling: GFLOPS per GPU, or the bus bandwidth.
    bool passed;
  };

  void add_lu(const Trial& trial, const report::Json& rows);
  void add_collectives(const Trial& trial, const report::Json& rows);
  [[nodiscard]] std::optional<double> efficiency(const Point& point) const;

  std::vector<Point> points_;
};

}  // namespace assay::cli
