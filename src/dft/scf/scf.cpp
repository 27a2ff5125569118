#include "dft/scf/scf.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "dft/kohn_sham.hpp"
#include "dft/scf/diis.hpp"
#include "dft/scf/transform.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;
using States = std::span<Scf* const>;

/// One channel of one molecule.
struct Spin {
  Scf& scf;
  std::size_t index;

  [[nodiscard]] Action action() const { return scf.policy.next(); }
  [[nodiscard]] Channel& channel() const { return scf.system->channels[index]; }
  [[nodiscard]] Matrix projector(std::size_t age = 0) const { return scf.history[age].projector[index]; }
  [[nodiscard]] Matrix fock(std::size_t age = 0) const { return scf.history[age].fock[index]; }
};

bool is_cycle(Action action) { return action == Action::kCoarseCycle || action == Action::kFullCycle; }

std::vector<Spin> spins_of(States states) {
  std::vector<Spin> spins;
  for (Scf* scf : states) {
    for (std::size_t index = 0; index < scf->system->channels.size(); ++index) spins.push_back({*scf, index});
  }
  return spins;
}

/// The share of each iterate in the next Fock matrix; what is missing to 1 is the share of the guess.
std::vector<double> mixture(const Scf& scf) {
  constexpr double kFirstStep = 0.3;  // The first density overshoots, so the second still leans on the free atoms.
  if (scf.history.empty() || scf.second_order.has_step() || scf.policy.diis().back_to_start) return {};
  if (scf.policy.cycles() == 1) return {scf.starts_from_atoms ? kFirstStep : 1};
  return scf.policy.diis().extrapolate ? diis_weights(scf.error_overlaps) : std::vector<double>{1};
}

/// The matrix whose lowest eigenvectors are occupied next: the mixed F - shift P, in two sums.
struct NextFock {
  Combination shift;
  Combination total;
};

NextFock next_fock(const Spin& spin, const std::vector<double>& weights) {
  const Matrix& shifted = spin.channel().scratch[3];
  const double shift = spin.scf.policy.diis().level_shift;
  NextFock next = {{.out = shifted}, {}};
  std::size_t terms = 0;
  for (; terms < weights.size(); ++terms) {
    next.total.terms.at(terms) = {spin.fock(terms).data, weights[terms]};
    next.shift.terms.at(terms) = {spin.projector(terms).data, -shift * weights[terms]};
  }
  if (spin.scf.policy.cycles() <= 1 || weights.empty())
    next.total.terms.at(terms++) = {spin.scf.guess_fock[spin.index].data, weights.empty() ? 1 : 1 - weights[0]};
  if (shift > 0 && !weights.empty()) next.total.terms.at(terms) = {shifted.data, 1};
  return next;
}

/// Where the next iterate goes: in the place of the oldest if need be.
const Iterate& free_iterate(const Scf& scf) { return scf.unused.empty() ? scf.history.back() : scf.unused.back(); }

void begin_iterate(Scf& scf) {
  scf.history.push_front(free_iterate(scf));
  if (scf.unused.empty()) {
    scf.history.pop_back();
  } else {
    scf.unused.pop_back();
  }
}

/// For a spectrum without a gap, where the orbitals must be told apart by force.
void project_by_eigenvectors(DeviceQueue& queue, const Spin& spin, Combination fock) {
  const int rank = spin.scf.system->rank;
  const Matrix& vectors = spin.channel().scratch[0];
  fock.out = vectors;
  queue.matrices().combine(std::array{fock});
  if (queue.matrices().diagonalise(vectors, rank).empty()) spin.scf.eigensolver_failed = true;
  std::vector<double> occupations(rank);
  std::fill_n(occupations.begin(), spin.channel().occupied, 1);
  queue.matrices().scale_rows(vectors, occupations);
  queue.matrices().transpose(vectors);
  queue.matrices().multiply(std::array{Product{spin.projector(), vectors.data, vectors.data, 1, Symmetry::kSymmetric}});
}

/// In hartree. A charge moves all orbital energies.
std::array<double, 2> usual_gap_range(int charge) {
  return {-0.6 - 0.2 * std::max(charge, 0), 0.2 - 0.2 * std::min(charge, 0)};
}

/// Whether the next orbital energies lie near the last ones.
bool gap_has_settled(const Scf& scf) {
  constexpr double kGradient = 0.3;
  return scf.policy.method() == chem::ScfMethod::kDiis && scf.policy.cycles() > 0 && scf.gradient_norm < kGradient;
}

/// `focks` are the sums that the purifications' matrices hold.
void find_projectors(DeviceQueue& queue, const std::vector<Spin>& spins, const std::vector<Combination>& focks) {
  std::vector<Purification> tasks;
  for (const Spin& spin : spins) {
    const Channel& channel = spin.channel();
    tasks.push_back({Purification::Goal::kLowestEigenvectors, spin.projector(), channel.scratch[0].data,
                     channel.purification_progress[0], spin.scf.system->rank, channel.occupied});
    if (spin.scf.expects_usual_gap) tasks.back().gap_range = usual_gap_range(spin.scf.system->molecule.charge);
    if (spin.scf.policy.method() == chem::ScfMethod::kDiis)
      tasks.back().tolerance = std::clamp(spin.scf.gradient_norm / 300, tasks.back().tolerance, 1e-4);
    auto& gap = spin.scf.gaps.at(spin.index);
    if (gap && gap_has_settled(spin.scf)) {
      tasks.back().gap_range = *gap;
    } else {
      gap.reset();
      tasks.back().found_gap = &gap;
    }
  }
  queue.matrices().combine(focks);
  queue.enter(Stage::kPurification);
  const std::vector<bool> purified = queue.matrices().purify(tasks);
  std::vector<Spin> missed;
  std::vector<Combination> missed_focks;
  for (std::size_t n = 0; n < spins.size(); ++n) {
    if (purified[n]) continue;
    if (tasks[n].gap_range[1] == Purification::kAnywhere) {
      project_by_eigenvectors(queue, spins[n], focks[n]);
      continue;
    }
    if (!std::exchange(spins[n].scf.gaps.at(spins[n].index), std::nullopt)) spins[n].scf.expects_usual_gap = false;
    missed.push_back(spins[n]);
    missed_focks.push_back(focks[n]);
  }
  if (!missed.empty()) find_projectors(queue, missed, missed_focks);
}

void occupy_lowest_orbitals(DeviceQueue& queue, States states) {
  if (states.empty()) return;
  std::vector<Combination> shifts;
  std::vector<Combination> focks;
  for (Scf* scf : states) {
    const std::vector<double> weights = mixture(*scf);
    for (const Spin& spin : spins_of({&scf, 1})) {
      NextFock next = next_fock(spin, weights);
      next.total.out = free_iterate(*scf).projector[spin.index];
      if (scf->policy.diis().level_shift > 0) shifts.push_back(next.shift);
      focks.push_back(next.total);
    }
    begin_iterate(*scf);
  }
  queue.matrices().combine(shifts);
  const std::vector<Spin> spins = spins_of(states);
  find_projectors(queue, spins, focks);
  std::vector<Combination> vacancies;
  for (const Spin& spin : spins) {
    if (spin.channel().occupied == 0) vacancies.push_back({.out = spin.projector()});  // Exactly, not to rounding.
  }
  queue.enter(Stage::kScfAlgebra);
  queue.matrices().combine(vacancies);
}

void move_to_next_density(DeviceQueue& queue, States states) {
  queue.enter(Stage::kScfAlgebra);
  Lockstep rotations;
  for (Scf* scf : states) {
    if (scf->second_order.has_step()) scf->second_order.take_step(rotations, scf->guess_fock);
  }
  rotations.launch(queue);
  occupy_lowest_orbitals(queue, states);
  std::vector<Transformation> densities;
  for (const Spin& spin : spins_of(states)) {
    const System& system = *spin.scf.system;
    Channel& channel = spin.channel();
    channel.density_rank = channel.occupied;
    densities.push_back(
        {channel.density, system.orthonormal, spin.projector(), channel.scratch[0], system.electrons_per_orbital()});
  }
  transform(queue, densities);
}

/// Where the Fock matrix of a step goes, in orthonormal orbitals.
Matrix fock_target(const Spin& spin) {
  if (is_cycle(spin.action())) return spin.fock();
  return spin.action() == Action::kBuildAtGuess ? spin.scf.guess_fock[spin.index] : spin.channel().scratch[1];
}

/// Adds the difference between the levels to new coarse matrices; a calibration measures it anew, and brings the
/// older iterates up to date.
void apply_corrections(DeviceQueue& queue, const std::vector<Spin>& spins) {
  std::vector<Combination> first;
  std::vector<Combination> second;
  const auto plus = [](const Matrix& sum, const Matrix& term) {
    return Combination{.out = sum, .terms = {Term{sum.data, 1}, Term{term.data, 1}}};
  };
  for (const Spin& spin : spins) {
    const Matrix correction = spin.scf.correction[spin.index];
    if (spin.action() == Action::kCoarseCycle && spin.scf.calibrated) first.push_back(plus(spin.fock(), correction));
    if (spin.action() != Action::kCalibrate) continue;
    const Matrix change = fock_target(spin);
    first.push_back(
        {.out = change, .terms = {Term{spin.fock().data, 1}, Term{change.data, -1}, Term{correction.data, -1}}});
    second.push_back(plus(correction, change));
    for (std::size_t age = 1; age < spin.scf.history.size(); ++age) second.push_back(plus(spin.fock(age), change));
  }
  queue.matrices().combine(first);
  queue.matrices().combine(second);
}

/// The newest iterates whose Fock matrix this step has made or changed.
std::size_t changed_iterates(const Scf& scf) {
  if (is_cycle(scf.policy.next())) return 1;
  return scf.policy.next() == Action::kCalibrate ? scf.history.size() : 0;
}

void measure_errors(DeviceQueue& queue, States states) {
  std::vector<Product> commutators;
  std::vector<DotProduct> overlaps;
  for (const Scf* scf : states) {
    for (std::size_t i = 0; i < changed_iterates(*scf); ++i) {
      const Iterate& iterate = scf->history[i];
      for (std::size_t n = 0; n < scf->system->channels.size(); ++n) {
        commutators.push_back(
            {iterate.error[n], iterate.fock[n].data, iterate.projector[n].data, 1, Symmetry::kCommutator});
      }
      for (std::size_t j = i; j < scf->history.size(); ++j) {
        const Iterate& older = scf->history[j];
        overlaps.push_back({&scf->scalars->error_overlaps.at(iterate.place).at(older.place), iterate.error.data,
                            older.error.data, older.error.elements});
      }
    }
  }
  queue.matrices().multiply(commutators);
  queue.matrices().dot(overlaps);
}

/// The trapezoid rule tr((F + F') (P - P')) / 2 gives the energy change of a cycle to third order in the step. Unlike
/// a difference of total energies, it holds across the levels and loses no digits.
void measure_energy_changes(DeviceQueue& queue, const std::vector<Spin>& spins) {
  std::vector<Combination> parts;
  std::vector<DotProduct> traces;
  for (const Spin& spin : spins) {
    if (spin.action() != Action::kFullCycle) continue;
    const SpinMatrices& fock = spin.scf.newest().fock;
    if (spin.index == 0) traces.push_back({&spin.scf.scalars->fock_square, fock.data, fock.data, fock.elements});
    if (spin.scf.history.size() < 2) continue;
    const Matrix& sum = spin.channel().scratch[0];
    const Matrix& step = spin.channel().scratch[1];
    parts.push_back({.out = sum, .terms = {Term{spin.fock().data, 1}, Term{spin.fock(1).data, 1}}});
    parts.push_back({.out = step, .terms = {Term{spin.projector().data, 1}, Term{spin.projector(1).data, -1}}});
    traces.push_back({&spin.scf.scalars->twice_energy_change.at(spin.index), sum.data, step.data, sum.elements()});
  }
  queue.matrices().combine(parts);
  queue.matrices().dot(traces);
}

}  // namespace

Scf::Scf(System& of, const ScfPolicy& initial_policy, ScfScalars* device_scalars, Layout& layout)
    : system(&of),
      policy(initial_policy),
      scalars(device_scalars),
      guess_fock(of, layout),
      correction(of, layout),
      second_order(of, policy.cheapest_level(), &scalars->hessian, layout) {
  for (int place = 0; place < kDiisSpace; ++place) unused.push_back({place, {of, layout}, {of, layout}, {of, layout}});
}

void Scf::hand_over_memory() {
  if (second_order.has_taken_over()) return;
  for (; history.size() > 1; history.pop_back()) unused.push_back(history.back());
  std::vector<SpinMatrices> matrices;
  for (; unused.size() > 1; unused.pop_back())
    matrices.insert(matrices.end(), {unused.back().projector, unused.back().fock, unused.back().error});
  second_order.take_over(correction, std::move(matrices));
}

void Scf::test_stability() {
  hand_over_memory();
  second_order.seek_lowest_roots(newest());
}

void Scf::advance(const ScfScalars& read, double full_energy) {
  const auto overlap = [&](std::size_t newer, std::size_t older) {
    return read.error_overlaps.at(history[newer].place).at(history[older].place);
  };
  const bool full = policy.next() == Action::kFullCycle;
  if (full) history.front().fock_norm = std::sqrt(read.fock_square);
  // PySCF's orbital gradient is F_vo times the electrons of an orbital, and FP - PF holds F_vo twice.
  const double electrons = system->electrons_per_orbital();
  const double new_norm = history.empty() ? 0 : electrons * std::sqrt(overlap(0, 0) / 2);
  const bool rejected = second_order.rejects_step(full_energy, full_energy - energy, gradient_norm, new_norm);
  if (rejected) {
    std::swap(history[0], history[1]);
  } else {
    energy = full_energy;
    gradient_norm = new_norm;
  }
  if (eigensolver_failed) gradient_norm = std::numeric_limits<double>::quiet_NaN();
  const double change = electrons * (read.twice_energy_change[0] + read.twice_energy_change[1]) / 2;
  calibrated = calibrated || policy.next() == Action::kCalibrate;
  policy.advance({gradient_norm, history.size() < 2 ? std::numeric_limits<double>::infinity() : change, rejected});
  if (policy.next() == Action::kFinish || policy.next() == Action::kGiveUp || rejected) return;
  if (full && policy.method() == chem::ScfMethod::kDirectMinimisation) {
    hand_over_memory();
    second_order.seek_step(newest(), policy.gradient_tolerance());
    return;
  }

  for (; std::ssize(history) > policy.diis().depth; history.pop_back()) unused.push_back(history.back());
  error_overlaps.assign(history.size(), std::vector<double>(history.size()));
  for (std::size_t i = 0; i < history.size(); ++i) {
    for (std::size_t j = i; j < history.size(); ++j) error_overlaps[i][j] = error_overlaps[j][i] = overlap(i, j);
  }
}

void run_scf_step(DeviceQueue& queue, const EnergyTerms& terms, States states) {
  if (states.empty()) return;
  std::vector<Scf*> moving;
  std::copy_if(states.begin(), states.end(), std::back_inserter(moving),
               [](const Scf* scf) { return is_cycle(scf->policy.next()); });
  move_to_next_density(queue, moving);
  build_fock(queue, terms, tasks_of(states, [](const Scf& scf) {
               return FockRequest{scf.system,
                                  scf.policy.next_level(),
                                  scf.policy.next_is_complete(),
                                  scf.policy.next_tolerance(),
                                  scf.policy.next_matrix_tolerance(),
                                  scf.policy.next_is_near_last()};
             }));
  queue.enter(Stage::kScfAlgebra);
  const std::vector<Spin> spins = spins_of(states);
  std::vector<Transformation> focks;
  focks.reserve(spins.size());
  for (const Spin& spin : spins) {
    focks.push_back({fock_target(spin), spin.scf.system->orthonormal_transposed, spin.channel().fock,
                     spin.channel().scratch[0], 1});
  }
  transform(queue, focks);
  apply_corrections(queue, spins);
  measure_errors(queue, states);
  measure_energy_changes(queue, spins);
}

}  // namespace assay::dft
