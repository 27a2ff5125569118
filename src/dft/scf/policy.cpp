#include "dft/scf/policy.hpp"

#include <algorithm>
#include <cmath>

namespace assay::dft {
namespace {

using chem::ScfMethod;

/// The first full cycle comes as soon as the difference between the levels has settled to about a hundredth.
constexpr double kFirstCoarseGoal = 3e-2;

/// In units of the tolerance. The full cycle's own step gains another factor of two or more.
constexpr double kLastCoarseGoal = 1.4;

/// The most that a round of coarse cycles can be expected to gain.
constexpr double kGainOfARound = 0.005;

/// A method has stalled when this many cycles have not halved the gradient.
constexpr int kPatience = 14;

/// It has also stalled after this many cycles.
constexpr int kMostCyclesOfAMethod = 50;

/// Below this gradient the occupation is settled, and a level shift would only slow the way down.
constexpr double kNearConvergence = 0.05;

/// A gradient that stays above this and above half of the first one means that whole shells fill and empty in turn.
constexpr double kRunawayGradient = 1;

constexpr double kDampingShift = 0.6;
constexpr int kDampedCycles = 5;
constexpr double kSteadyShift = 0.1;

}  // namespace

ScfPolicy::ScfPolicy(const Method& method, const Shortcuts& shortcuts)
    : energy_tolerance_(method.conv_tol),
      gradient_tolerance_(std::sqrt(method.conv_tol)),
      max_cycles_(method.max_cycles),
      two_levels_(shortcuts.coarse_level),
      incomplete_builds_(shortcuts.incomplete_builds),
      coarse_goal_(std::max(kFirstCoarseGoal, gradient_tolerance_)) {}

kernels::dft::Level ScfPolicy::next_level() const {
  const bool full = !two_levels_ || next_ == Action::kFullCycle;
  return full ? kernels::dft::Level::kFull : kernels::dft::Level::kCoarse;
}

kernels::dft::Level ScfPolicy::cheapest_level() const {
  return two_levels_ ? kernels::dft::Level::kCoarse : kernels::dft::Level::kFull;
}

bool ScfPolicy::next_is_complete() const {
  return !incomplete_builds_ || cycles_ + 1 >= max_cycles_ || expected_gradient_ < gradient_tolerance_;
}

// After a stall, second-order steps start from the last build.
bool ScfPolicy::may_stall() const {
  return cycles_without_progress_ + 1 >= kPatience || cycles_in_method_ + 1 >= kMostCyclesOfAMethod;
}

bool ScfPolicy::next_is_precise() const {
  if (next_level() == kernels::dft::Level::kCoarse) return false;
  const bool may_pass = std::isfinite(last_full_gradient_) || best_gradient_ < gradient_tolerance_;
  return !two_levels_ || cycles_ == 0 || cycles_ + 1 >= max_cycles_ || may_pass || may_stall();
}

// The difference between the levels stays in all later builds.
double ScfPolicy::next_tolerance() const {
  if (next_is_precise()) return 0;
  if (next_ == Action::kFullCycle || next_ == Action::kCalibrate) return gradient_tolerance_;
  return std::max(gradient_tolerance_, last_gradient_ / 100);
}

double ScfPolicy::next_matrix_tolerance() const {
  return two_levels_ && !needs_precise_matrix_ && !may_stall() ? gradient_tolerance_ / 2 : 0;
}

bool ScfPolicy::next_is_near_last() const {
  constexpr int kMostSteps = 3;
  return next_ == Action::kFullCycle && next_matrix_tolerance() > 0 && last_precise_cycle_ > 0 &&
         cycles_ < last_precise_cycle_ + kMostSteps && last_full_gradient_ < 10 * gradient_tolerance_;
}

Action ScfPolicy::cycle() const {
  return two_levels_ && cycles_ + 1 < max_cycles_ ? Action::kCoarseCycle : Action::kFullCycle;
}

bool ScfPolicy::stalled(double gradient_norm) {
  ++cycles_without_progress_;
  ++cycles_in_method_;
  if (gradient_norm < best_gradient_ / 2) {
    best_gradient_ = gradient_norm;
    cycles_without_progress_ = 0;
  }
  return method_ != ScfMethod::kDirectMinimisation &&
         (cycles_without_progress_ >= kPatience || cycles_in_method_ >= kMostCyclesOfAMethod);
}

// Along a soft rotation, Newton's steps go on changing the energy long after DIIS would have stopped.
bool ScfPolicy::passes(const Outcome& outcome) const {
  if (outcome.rejected || outcome.gradient_norm >= gradient_tolerance_) return false;
  return starts_converged_ || std::fabs(outcome.energy_change) < energy_tolerance_ ||
         (method_ == ScfMethod::kDirectMinimisation && outcome.gradient_norm < gradient_tolerance_ / 3);
}

void ScfPolicy::escalate(ScfMethod method) {
  method_ = method;
  two_levels_ = false;
  cycles_in_method_ = 0;
  cycles_without_progress_ = 0;
  best_gradient_ = kInfinity;
  diis_ = {.depth = 1, .extrapolate = false, .level_shift = kDampingShift};
}

void ScfPolicy::adjust_diis() {
  if (method_ != ScfMethod::kLevelShift) return;
  diis_.depth = cycles_in_method_;
  diis_.extrapolate = cycles_in_method_ >= kDampedCycles;
  diis_.level_shift = diis_.extrapolate ? kSteadyShift : kDampingShift;
}

Action ScfPolicy::after_failed_full_cycle(double gradient_norm) {
  if (gradient_norm > last_full_gradient_ / 2) two_levels_ = false;
  last_gain_ = std::max(kGainOfARound, gradient_norm / last_full_gradient_);
  last_full_gradient_ = gradient_norm;
  if (!two_levels_ || gradient_norm < gradient_tolerance_) return Action::kFullCycle;
  best_gradient_ = std::max(best_gradient_, gradient_norm);
  coarse_goal_ = std::max(0.7 * gradient_tolerance_, kGainOfARound * gradient_norm);
  // A round often gains more, so where the next full cycle may pass, the coarse ones must not be what keeps it from
  // that.
  if (!incomplete_builds_ && coarse_goal_ < 3 * gradient_tolerance_)
    coarse_goal_ = std::min(coarse_goal_, kLastCoarseGoal * gradient_tolerance_);
  return Action::kCalibrate;
}

Action ScfPolicy::after_cycle(const Outcome& outcome, bool complete) {
  const bool full = next_ == Action::kFullCycle;
  if (!std::isfinite(outcome.gradient_norm)) return Action::kGiveUp;
  if (full && complete && passes(outcome)) return Action::kFinish;
  if (cycles_ >= max_cycles_) return Action::kGiveUp;
  if (cycles_ == 1) first_gradient_ = outcome.gradient_norm;
  expected_gradient_ = std::max(outcome.gradient_norm, full ? 0 : last_gain_ * last_full_gradient_);
  if (method_ == ScfMethod::kDirectMinimisation) expected_gradient_ = outcome.gradient_norm / 5;
  if (stalled(outcome.gradient_norm)) {
    const bool diverged = outcome.gradient_norm > std::max(first_gradient_ / 2, kRunawayGradient);
    const bool shifts = method_ == ScfMethod::kDiis && outcome.gradient_norm > kNearConvergence && !diverged;
    escalate(shifts ? ScfMethod::kLevelShift : ScfMethod::kDirectMinimisation);
    diis_.back_to_start = diverged;
    return Action::kFullCycle;
  }
  adjust_diis();
  if (full) return after_failed_full_cycle(outcome.gradient_norm);
  return outcome.gradient_norm < coarse_goal_ ? Action::kFullCycle : cycle();
}

void ScfPolicy::descend() {
  escalate(ScfMethod::kDirectMinimisation);
  expected_gradient_ = kInfinity;
  next_ = cycles_ < max_cycles_ ? Action::kFullCycle : Action::kGiveUp;
}

void ScfPolicy::start_from_converged_state() {
  descend();
  starts_converged_ = true;
  expected_gradient_ = 0;
}

void ScfPolicy::advance(const Outcome& outcome) {
  if (next_ == Action::kBuildAtGuess || next_ == Action::kCalibrate) {
    next_ = cycle();
    return;
  }
  const bool complete = next_is_complete() && next_is_precise();
  if (next_is_precise() && !next_is_near_last()) last_precise_cycle_ = cycles_ + 1;
  ++cycles_;
  last_gradient_ = outcome.gradient_norm;
  next_ = after_cycle(outcome, complete);
}

}  // namespace assay::dft
