// Projectors from matrix products alone. Every step is X <- square * X^2 + linear * X, chosen from tr X and tr X^2.
//
// Lowest eigenvectors: the spectrum is mapped into [0, 1], highest first, and each step takes X^2 or 2X - X^2,
// whichever brings the trace nearer to the count (SP2: Niklasson, Phys. Rev. B 66, 155115). Dominant eigenvector: X^2 /
// tr X^2, again and again.
#pragma once

#include <cmath>

#include "kernels/api/dft_matrices.hpp"
#include "kernels/math/host_device.hpp"

namespace assay::kernels::dft {

/// Enough for a gap of 1e-7 of the spectrum's width.
inline constexpr int kMaxPurificationSteps = 80;

/// After these, eigenvalues that are still mixed differ by under 1e-10 of the largest.
inline constexpr int kMaxSquarings = 34;

/// Steps end in pairs, so that two alternating buffers leave the result in the first.
enum class PurificationPhase : std::uint8_t { kRunning, kLastStep, kDone, kFailed };

struct PurificationStep {
  double square;
  double linear;
  PurificationPhase next;

  [[nodiscard]] constexpr bool needed() const { return square != 0; }
};

/// X_0 = scale * F + shift, from bounds on the spectrum. The margin keeps a single eigenvalue away from 0 and 1.
struct SpectrumMap {
  double scale;
  double shift;

  constexpr SpectrumMap(double lowest, double highest)
      : scale(-1 / (highest - lowest + 0.02)), shift(-scale * (highest + 0.01)) {}
};

ASSAY_INLINE PurificationStep next_step(const Purification& task, PurificationPhase phase, int step, double trace,
                                        double square_trace) {
  using enum PurificationPhase;
  if (phase == kDone || phase == kFailed) return {0, 0, phase};
  const bool even = step % 2 == 0;
  if (task.goal == Purification::Goal::kDominantEigenvector) {
    if (even && step > 0 && (step >= kMaxSquarings || !(1 - square_trace > 1e-12))) return {0, 0, kDone};
    return {1 / square_trace, 0, kRunning};
  }
  // One step of each kind squares an error of 1e-8 away.
  if (phase == kLastStep) return {-1, 2, kDone};
  if (even && std::fabs(trace - square_trace) < 1e-8 && std::fabs(trace - task.count) < 0.5) return {1, 0, kLastStep};
  if (even && step >= kMaxPurificationSteps) return {0, 0, kFailed};
  const bool lower = std::fabs(square_trace - task.count) < std::fabs(2 * trace - square_trace - task.count);
  return lower ? PurificationStep{1, 0, kRunning} : PurificationStep{-1, 2, kRunning};
}

}  // namespace assay::kernels::dft
