// Decides what one molecule's SCF does next.
//
// Most cycles run at the coarse level. After a full cycle that fails the test, a coarse build at the same density gives
// the difference between the levels, which is added to all later coarse builds. Their fixed point is then the full
// level's but for the change of that difference, so each round gains about two digits. Only a full cycle can pass.
//
// Where it pays, a full cycle that is not expected to pass leaves the elements between virtual orbitals at the coarse
// level. They have no part in the energy or the orbital gradient. Such an incomplete cycle cannot pass.
//
// The coarse builds and the first full one after them need not be precise, and cannot pass either. A later one has
// a precise energy, but its Fock matrix may still be rounded well within the tolerance.
//
// A molecule that stalls goes on at the full level by second-order steps. Far from convergence, it tries a level shift
// first.
#pragma once

#include <cstdint>
#include <limits>

#include "chem/result.hpp"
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

struct Outcome {
  double gradient_norm = 0;
  double energy_change = 0;  ///< Read after a full cycle only.
  bool rejected = false;     ///< A second-order step has raised the energy, and is taken back.
};

/// How the next density follows from the history.
struct DiisSettings {
  int depth = std::numeric_limits<int>::max();  ///< The newest iterates that are kept.
  bool extrapolate = true;                      ///< By DIIS; otherwise only the newest counts.
  double level_shift = 0;
  bool back_to_start = false;  ///< The iterates have run away, so the guess takes their place.
};

/// The cheaper builds that pay for a molecule.
struct Shortcuts {
  bool coarse_level = false;
  bool incomplete_builds = false;
};

class ScfPolicy {
 public:
  ScfPolicy(const Method& method, const Shortcuts& shortcuts);

  [[nodiscard]] Action next() const { return next_; }
  [[nodiscard]] kernels::dft::Level next_level() const;
  [[nodiscard]] bool next_is_complete() const;
  [[nodiscard]] bool next_is_precise() const;

  /// For a FockRequest.
  [[nodiscard]] double next_tolerance() const;
  [[nodiscard]] double next_matrix_tolerance() const;
  [[nodiscard]] bool next_is_near_last() const;

  [[nodiscard]] const DiisSettings& diis() const { return diis_; }
  [[nodiscard]] chem::ScfMethod method() const { return method_; }
  [[nodiscard]] int cycles() const { return cycles_; }
  [[nodiscard]] double gradient_tolerance() const { return gradient_tolerance_; }
  [[nodiscard]] kernels::dft::Level cheapest_level() const;

  /// In place of the build at the guess. A given Hamiltonian may be better than the coarse level, so its density goes
  /// to the full one.
  void start_from_given_hamiltonian() { next_ = Action::kFullCycle; }

  /// In place of the build at the guess, for a density that has passed the test before. It need not move to pass again.
  void start_from_converged_state();

  /// For a last Fock matrix that is saved, or from which the orbital Hessian's products are differences.
  void require_precise_matrix() { needs_precise_matrix_ = true; }

  /// Takes the outcome of next().
  void advance(const Outcome& outcome);

  /// Goes on by second-order steps if cycles are left, also after a state has passed the test.
  void descend();

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  Action after_cycle(const Outcome& outcome, bool complete);
  Action after_failed_full_cycle(double gradient_norm);
  [[nodiscard]] bool may_stall() const;
  [[nodiscard]] bool stalled(double gradient_norm);
  [[nodiscard]] bool passes(const Outcome& outcome) const;
  void escalate(chem::ScfMethod method);
  void adjust_diis();
  [[nodiscard]] Action cycle() const;

  double energy_tolerance_;
  double gradient_tolerance_;
  int max_cycles_;
  bool two_levels_;
  bool incomplete_builds_;
  bool starts_converged_ = false;
  bool needs_precise_matrix_ = false;
  int last_precise_cycle_ = 0;
  Action next_ = Action::kBuildAtGuess;
  DiisSettings diis_;
  chem::ScfMethod method_ = chem::ScfMethod::kDiis;
  int cycles_ = 0;
  int cycles_in_method_ = 0;
  int cycles_without_progress_ = 0;
  double best_gradient_ = kInfinity;
  double first_gradient_ = kInfinity;
  double last_gradient_ = 1;

  double last_full_gradient_ = kInfinity;
  double last_gain_ = 1;                  ///< The ratio of the last two full gradients.
  double expected_gradient_ = kInfinity;  ///< Of a full cycle, if that came next.
  double coarse_goal_;
};

}  // namespace assay::dft
