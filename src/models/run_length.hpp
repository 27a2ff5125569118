#pragma once

#include <algorithm>
#include <cstdint>

namespace assay::models {

/// A run ends at whichever it reaches first, after one iteration at least; 0 is no limit.
struct RunLength {
  std::int64_t iterations = 0;
  double seconds = 0;

  [[nodiscard]] bool reached(std::int64_t done, double elapsed) const {
    return done > 0 && ((iterations > 0 && done >= iterations) || (seconds > 0 && elapsed >= seconds));
  }
};

/// When a run next compares its ranks and reports: soon at first, and then every ten seconds.
inline double next_report(double elapsed) { return elapsed + std::clamp(elapsed, 1.0, 10.0); }

}  // namespace assay::models
