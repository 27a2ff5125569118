#include "dft/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>

#include "dft/tune.hpp"

namespace assay::dft {
namespace {

/// Coarse cycles in a row, after which the coarse grid is blamed for the lack of convergence.
constexpr int kPatience = 24;

}  // namespace

Schedule::Schedule(const Method& method, bool has_coarse_level)
    : energy_tolerance_(method.conv_tol),
      gradient_tolerance_(std::sqrt(method.conv_tol)),
      max_cycles_(method.max_cycles),
      two_levels_(has_coarse_level),
      last_full_gradient_(std::numeric_limits<double>::infinity()),
      coarse_goal_(std::max(TUNE("G1", 2e-2), gradient_tolerance_)) {}

Action Schedule::cycle() const {
  return two_levels_ && cycles_ + 1 < max_cycles_ ? Action::kCoarseCycle : Action::kFullCycle;
}

Action Schedule::after_coarse_cycle(double gradient_norm) {
  if (cycles_ - cycles_at_last_full_ >= kPatience) two_levels_ = false;
  return gradient_norm < coarse_goal_ ? Action::kFullCycle : cycle();
}

Action Schedule::after_full_cycle(double gradient_norm, double energy_change) {
  if (gradient_norm < gradient_tolerance_ && std::fabs(energy_change) < energy_tolerance_) return Action::kFinish;
  if (cycles_ >= max_cycles_) return Action::kGiveUp;
  if (gradient_norm > last_full_gradient_ / 2) two_levels_ = false;
  last_full_gradient_ = gradient_norm;
  cycles_at_last_full_ = cycles_;
  coarse_goal_ = std::max(TUNE("G2", 0.7) * gradient_tolerance_, TUNE("G3", 0.005) * gradient_norm);
  return two_levels_ && gradient_norm > TUNE("G4", 1.0) * gradient_tolerance_ ? Action::kCalibrate : Action::kFullCycle;
}

void Schedule::advance(double gradient_norm, double energy_change) {
  if (TUNE("TRACE", 0)) std::fprintf(stderr, "%c%.0e%s", "gcFk"[static_cast<int>(next_)], gradient_norm, " ");
  if (TUNE("TRACE", 0) && next_ == Action::kFullCycle) std::fprintf(stderr, "(%.0e) ", energy_change);
  if (next_ == Action::kBuildAtGuess || next_ == Action::kCalibrate) {
    next_ = cycle();
    return;
  }
  ++cycles_;
  if (!std::isfinite(gradient_norm)) {
    next_ = Action::kGiveUp;
  } else {
    next_ = next_ == Action::kCoarseCycle ? after_coarse_cycle(gradient_norm)
                                          : after_full_cycle(gradient_norm, energy_change);
  }
}

}  // namespace assay::dft
