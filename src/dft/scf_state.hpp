// The density of a converged SCF, kept on the device for later jobs to start from.
//
// It is kept in atomic orbitals, which move with their atoms, so it is a guess at any nearby geometry.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "dft/arena.hpp"
#include "dft/device_queue.hpp"
#include "dft/setup/molecule_plan.hpp"

namespace assay::dft {

struct Slot;

class ScfState {
 public:
  static std::int64_t bytes_for(const MoleculePlan& plan);

  /// Takes over `range`, which has bytes_for(plan) bytes of the arena.
  ScfState(std::shared_ptr<Arena> arena, std::byte* range, const MoleculePlan& plan);
  ~ScfState() { arena_->give_back(range_, bytes_); }
  ScfState(const ScfState&) = delete;
  ScfState& operator=(const ScfState&) = delete;

  /// Whether it lies in this arena, and has the plan's atoms and electrons.
  [[nodiscard]] bool suits(const Arena& arena, const MoleculePlan& plan) const;

  [[nodiscard]] kernels::dft::Matrix density(std::size_t channel) const;

 private:
  std::shared_ptr<Arena> arena_;  ///< Shared, because a state may outlive its engine.
  std::byte* range_;
  std::int64_t bytes_;
  std::vector<int> numbers_;
  std::vector<int> occupied_;
  int functions_;
};

/// Puts each job's start_state in the place of the atomic guess. Follows the set-up.
void start_from_states(DeviceQueue& queue, std::span<Slot* const> slots);

/// Fills the states that the jobs have asked for. Follows the last build.
void keep_states(DeviceQueue& queue, std::span<Slot* const> slots);

}  // namespace assay::dft
