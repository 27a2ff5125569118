#pragma once

#include <chrono>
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

/// How often a long run compares its ranks and reports.
inline constexpr double kSecondsPerReport = 10;

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - began_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point began_ = Clock::now();
};

}  // namespace assay::models
