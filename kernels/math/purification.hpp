// Projectors from matrix products alone. Every step is X <- square * X^2 + linear * X + constant.
//
// Lowest eigenvectors: the spectrum is mapped into [0, 1], highest first, and each step takes X^2 or 2X - X^2,
// whichever brings the trace nearer to the count (SP2: Niklasson, Phys. Rev. B 66, 155115). Before that, steeper steps
// widen the gap's range, and fold what lies outside it onto itself (Rubensson, J. Chem. Theory Comput. 7, 1233). The
// order of the eigenvalues is lost there, so the result holds only if the range's ends have gone to 0 and 1.
//
// Dominant eigenvector: X^2 / tr X^2, again and again.
#pragma once

#include <cmath>
#include <ranges>
#include <vector>

#include "kernels/api/dft_matrices.hpp"
#include "kernels/math/host_device.hpp"

namespace assay::kernels::dft {

/// Enough for a gap of 1e-7 of the spectrum's width.
inline constexpr int kMaxPurificationSteps = 80;

/// After these, eigenvalues that are still mixed differ by under 1e-10 of the largest.
inline constexpr int kMaxSquarings = 34;

/// Steps end in pairs, so that two alternating buffers leave the result in the first.
enum class PurificationPhase : std::uint8_t { kFolding, kRunning, kLastStep, kDone, kFailed };

struct PurificationState {
  PurificationPhase phase;
  double low;  ///< What the steps so far have made of the gap's range.
  double high;
};

struct PurificationStep {
  double square;
  double linear;
  double constant;
  PurificationState next;

  [[nodiscard]] constexpr bool needed() const { return square != 0; }
};

/// X_0 = scale * F + shift, from bounds on the spectrum. The margin keeps a single eigenvalue away from 0 and 1.
struct SpectrumMap {
  double scale = 1;
  double shift = 0;

  SpectrumMap() = default;
  constexpr SpectrumMap(double lowest, double highest)
      : scale(-1 / (highest - lowest + 0.02)), shift(-scale * (highest + 0.01)) {}

  [[nodiscard]] ASSAY_INLINE PurificationState start(const Purification& task) const {
    const double low = std::fmax(scale * task.gap_range[1] + shift, 0);
    const double high = std::fmin(scale * task.gap_range[0] + shift, 1);
    if (task.goal == Purification::Goal::kLowestEigenvectors && low < high)
      return {PurificationPhase::kFolding, low, high};
    return {PurificationPhase::kRunning, 0, 1};
  }
};

ASSAY_INLINE PurificationStep next_step(const Purification& task, const PurificationState& state, int step,
                                        double trace, double square_trace) {
  using enum PurificationPhase;
  const double low = state.low;
  const double high = state.high;
  const auto take = [&](double square, double linear, double constant, PurificationPhase phase) {
    const auto image = [&](double x) { return (square * x + linear) * x + constant; };
    return PurificationStep{square, linear, constant, {phase, image(low), image(high)}};
  };
  const auto end = [&](PurificationPhase phase) { return take(0, 0, 0, phase); };
  if (state.phase >= kDone) return end(state.phase);
  const bool even = step % 2 == 0;
  if (task.goal == Purification::Goal::kDominantEigenvector) {
    if (even && step > 0 && (step >= kMaxSquarings || !(1 - square_trace > 1e-12))) return end(kDone);
    return take(1 / square_trace, 0, 0, kRunning);
  }
  if (even && step >= kMaxPurificationSteps) return end(kFailed);
  if (state.phase == kFolding && high - low < 0.999) {
    const bool lowers = low + high > 1;
    const double a = 2 / (lowers ? 2 - low : 1 + high);
    return lowers ? take(a * a, 2 * a * (1 - a), (1 - a) * (1 - a), kFolding) : take(-a * a, 2 * a, 0, kFolding);
  }
  // One step of each kind squares the error.
  if (state.phase == kLastStep) return take(-1, 2, 0, kDone);
  const bool counts = task.count != Purification::kAnyCount;
  if (even && std::fabs(trace - square_trace) < task.tolerance && (!counts || std::fabs(trace - task.count) < 0.5))
    return high - low > 0.9 ? take(1, 0, 0, kLastStep) : end(kFailed);
  const bool lowers =
      counts ? std::fabs(square_trace - task.count) < std::fabs(2 * trace - square_trace - task.count) : low + high > 1;
  return lowers ? take(1, 0, 0, kRunning) : take(-1, 2, 0, kRunning);
}

/// What the host learns of a task.
struct PurificationLog {
  static constexpr int kSteps = 48;

  PurificationPhase phase = PurificationPhase::kRunning;
  SpectrumMap map;
  std::array<std::array<double, 2>, kSteps> traces{};

  ASSAY_INLINE void record(int step, double trace, double square_trace) {
    if (step < kSteps) traces[step] = {trace, square_trace};
  }

  /// Whether the task has succeeded. No eigenvalue has x (1 - x) above tr X - tr X^2, and the steps before are
  /// monotonic in between, so each late step shows a part of the gap (Rubensson and Niklasson, SIAM J. Sci. Comput. 36,
  /// B147).
  [[nodiscard]] bool conclude(const Purification& task) const {
    if (phase != PurificationPhase::kDone) return false;
    if (task.found_gap == nullptr) return true;
    std::vector<PurificationStep> steps;
    const auto energy_of = [&](double x) {
      for (const auto& [a, b, c, next] : std::views::reverse(steps))
        x = (std::sqrt(b * b + 4 * a * (x - c)) - b) / (2 * a);
      return (x - map.shift) / map.scale;
    };
    std::array<double, 2> gap = {INFINITY, -INFINITY};
    for (const auto& [trace, square_trace] : traces) {
      if (const double mixed = trace - square_trace;
          mixed > 1e-8 && mixed < 0.2 && std::fabs(trace - task.count) < 0.5) {
        const double half = std::sqrt(0.25 - mixed);
        gap = {std::fmin(gap[0], energy_of(0.5 + half)), std::fmax(gap[1], energy_of(0.5 - half))};
      }
      const PurificationState state = steps.empty() ? map.start(task) : steps.back().next;
      steps.push_back(next_step(task, state, static_cast<int>(steps.size()), trace, square_trace));
      if (steps.back().next.phase >= PurificationPhase::kLastStep) break;
    }
    if (gap[0] < gap[1]) *task.found_gap = gap;
    return true;
  }
};

}  // namespace assay::kernels::dft
