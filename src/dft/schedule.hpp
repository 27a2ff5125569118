// Decides what one molecule's SCF does next.
//
// Most cycles run at the coarse level. After a full cycle that fails the test, a coarse build at the same density gives
// the difference between the levels, which is added to all later coarse builds. Their fixed point is then the full
// level's but for the change of that difference, so each round gains about two digits. Only a full cycle can pass.
#pragma once

#include <cstdint>

#include "dft/method.hpp"
#include "kernels/api/dft_integrals.hpp"

namespace assay::dft {

enum class Action : std::uint8_t {
  kBuildAtGuess,
  kCoarseCycle,
  kFullCycle,
  kCalibrate,
  kFinish,
  kGiveUp,
};

class Schedule {
 public:
  Schedule(const Method& method, bool has_coarse_level);

  [[nodiscard]] Action next() const { return next_; }
  [[nodiscard]] kernels::dft::Level next_level() const {
    return two_levels_ && next_ != Action::kFullCycle ? kernels::dft::Level::kCoarse : kernels::dft::Level::kFull;
  }
  [[nodiscard]] int cycles() const { return cycles_; }

  /// Takes the outcome of next(). `energy_change` is read after a full cycle only.
  void advance(double gradient_norm, double energy_change);

 private:
  Action after_coarse_cycle(double gradient_norm);
  Action after_full_cycle(double gradient_norm, double energy_change);
  [[nodiscard]] Action cycle() const;

  double energy_tolerance_;
  double gradient_tolerance_;
  int max_cycles_;
  bool two_levels_;
  Action next_ = Action::kBuildAtGuess;
  int cycles_ = 0;
  int cycles_at_last_full_ = 0;
  double last_full_gradient_;
  double coarse_goal_;
};

}  // namespace assay::dft
