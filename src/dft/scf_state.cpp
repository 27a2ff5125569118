#include "dft/scf_state.hpp"

#include <utility>

#include "base/round_up.hpp"
#include "dft/slot.hpp"

namespace assay::dft {
namespace {

kernels::dft::Combination copy_of(const Matrix& from, const Matrix& to) {
  return {.out = to, .terms = {kernels::dft::Term{from.data, 1}}};
}

}  // namespace

std::int64_t ScfState::bytes_for(const MoleculePlan& plan) {
  const std::int64_t elements = std::ssize(plan.occupied) * Matrix{nullptr, plan.functions}.elements();
  return round_up(elements * static_cast<std::int64_t>(sizeof(double)), Arena::kAlignment);
}

ScfState::ScfState(std::shared_ptr<Arena> arena, std::byte* range, const MoleculePlan& plan)
    : arena_(std::move(arena)),
      range_(range),
      bytes_(bytes_for(plan)),
      numbers_(plan.molecule.numbers),
      occupied_(plan.occupied),
      functions_(plan.functions) {}

bool ScfState::suits(const Arena& arena, const MoleculePlan& plan) const {
  return &arena == arena_.get() && plan.molecule.numbers == numbers_ && plan.occupied == occupied_;
}

Matrix ScfState::density(std::size_t channel) const {
  return {reinterpret_cast<double*>(range_) + channel * Matrix{nullptr, functions_}.elements(), functions_};
}

void start_from_states(DeviceQueue& queue, std::span<Slot* const> slots) {
  std::vector<kernels::dft::Combination> copies;
  for (Slot* slot : slots) {
    if (!slot->start_state || slot->scf.policy.next() != Action::kBuildAtGuess) continue;
    for (std::size_t n = 0; n < slot->system.channels.size(); ++n) {
      Channel& channel = slot->system.channels[n];
      copies.push_back(copy_of(slot->start_state->density(n), channel.density));
      channel.density_rank = channel.occupied;
    }
    slot->scf.starts_from_atoms = false;
  }
  if (copies.empty()) return;
  queue.enter(Stage::kScfAlgebra);
  queue.matrices().combine(copies);
}

void keep_states(DeviceQueue& queue, std::span<Slot* const> slots) {
  std::vector<kernels::dft::Combination> copies;
  for (const Slot* slot : slots) {
    if (!slot->state) continue;
    for (std::size_t n = 0; n < slot->system.channels.size(); ++n)
      copies.push_back(copy_of(slot->system.channels[n].density, slot->state->density(n)));
  }
  if (!copies.empty()) queue.matrices().combine(copies);
}

}  // namespace assay::dft
