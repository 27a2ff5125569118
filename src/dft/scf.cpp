#include "dft/scf.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "dft/diis.hpp"
#include "dft/kohn_sham.hpp"
#include "dft/transform.hpp"
#include "dft/tune.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;
using States = std::span<Scf* const>;

bool is_cycle(Action action) { return action == Action::kCoarseCycle || action == Action::kFullCycle; }

/// The first densities overshoot, so the second cycle still leans on the Fock matrix of the free atoms.
std::array<Term, Combination::kMaxTerms> extrapolated_fock(const Scf& scf) {
  if (scf.history.empty()) return {Term{scf.guess_fock.data, 1}};
  const double damping = TUNE("DAMP", 0.7);
  if (scf.history.size() == 1) return {Term{scf.guess_fock.data, damping}, Term{scf.newest().fock.data, 1 - damping}};
  const std::vector<double> weights = diis_weights(scf.error_overlaps);
  std::array<Term, Combination::kMaxTerms> terms{};
  for (std::size_t n = 0; n < weights.size(); ++n) terms.at(n) = {scf.history[n].fock.data, weights[n]};
  return terms;
}

/// Starts an iterate, in the place of the oldest if need be, with the extrapolated Fock matrix as its projector.
Combination begin_iterate(Scf& scf) {
  const auto terms = extrapolated_fock(scf);
  if (scf.unused.empty()) {
    scf.unused.push_back(scf.history.back());
    scf.history.pop_back();
  }
  scf.history.push_front(scf.unused.back());
  scf.unused.pop_back();
  return {.out = scf.newest().projector, .terms = terms};
}

/// For a spectrum without a gap, where the orbitals must be told apart by force.
void project_by_eigenvectors(DeviceQueue& queue, Scf& scf, Combination fock) {
  const System& system = *scf.system;
  const Matrix& rows = system.scratch[0];
  const Matrix& columns = system.scratch[1];
  fock.out = rows;
  queue.matrices().combine(std::array{fock});
  scf.eigensolver_failed = queue.matrices().diagonalise(rows, system.rank).empty();
  std::vector<double> occupations(system.rank);
  std::fill_n(occupations.begin(), system.channel.occupied, 1);
  queue.matrices().scale_rows(rows, occupations);
  queue.matrices().combine(std::array{Combination{.out = columns, .terms = {Term{rows.data, 1, true}}}});
  queue.matrices().multiply(
      std::array{Product{scf.newest().projector, columns.data, columns.data, 1, Symmetry::kSymmetric}});
}

void move_to_next_density(DeviceQueue& queue, States states) {
  if (states.empty()) return;
  queue.enter(Stage::kScfAlgebra);
  const std::vector<Combination> focks = tasks_of(states, begin_iterate);
  queue.matrices().combine(focks);
  queue.enter(Stage::kPurification);
  const std::vector<bool> purified = queue.matrices().purify(tasks_of(states, [](const Scf& scf) {
    const System& system = *scf.system;
    return Purification{Purification::Goal::kLowestEigenvectors,
                        scf.newest().projector,
                        system.scratch[0].data,
                        system.purification_progress[0],
                        system.rank,
                        system.channel.occupied};
  }));
  for (std::size_t n = 0; n < states.size(); ++n) {
    if (!purified[n]) project_by_eigenvectors(queue, *states[n], focks[n]);
  }
  queue.enter(Stage::kScfAlgebra);
  transform(queue, tasks_of(states, [](const Scf& scf) {
              const System& system = *scf.system;
              return Transformation{system.channel.density, system.orthonormal, scf.newest().projector,
                                    system.scratch[0], Channel::kElectronsPerOrbital};
            }));
}

/// Where the Fock matrix of a step goes, in orthonormal orbitals.
const Matrix& fock_target(const Scf& scf) {
  if (is_cycle(scf.schedule.next())) return scf.newest().fock;
  return scf.schedule.next() == Action::kBuildAtGuess ? scf.guess_fock : scf.system->scratch[1];
}

/// Adds the difference between the levels to new coarse matrices; a calibration measures it anew, and brings the
/// older iterates up to date.
void apply_corrections(DeviceQueue& queue, States states) {
  std::vector<Combination> first;
  std::vector<Combination> second;
  const auto plus = [](const Matrix& sum, const Matrix& term) {
    return Combination{.out = sum, .terms = {Term{sum.data, 1}, Term{term.data, 1}}};
  };
  for (const Scf* scf : states) {
    if (scf->schedule.next() == Action::kCoarseCycle && scf->calibrated)
      first.push_back(plus(scf->newest().fock, scf->correction));
    if (scf->schedule.next() != Action::kCalibrate) continue;
    const Matrix& change = fock_target(*scf);
    first.push_back(
        {.out = change,
         .terms = {Term{scf->newest().fock.data, 1}, Term{change.data, -1}, Term{scf->correction.data, -1}}});
    second.push_back(plus(scf->correction, change));
    for (std::size_t n = 1; n < scf->history.size(); ++n) second.push_back(plus(scf->history[n].fock, change));
  }
  queue.matrices().combine(first);
  queue.matrices().combine(second);
}

/// The newest iterates whose Fock matrix this step has made or changed.
std::size_t changed_iterates(const Scf& scf) {
  if (is_cycle(scf.schedule.next())) return 1;
  return scf.schedule.next() == Action::kCalibrate ? scf.history.size() : 0;
}

void measure_errors(DeviceQueue& queue, States states) {
  std::vector<Product> commutators;
  std::vector<DotProduct> overlaps;
  for (const Scf* scf : states) {
    for (std::size_t i = 0; i < changed_iterates(*scf); ++i) {
      const Iterate& iterate = scf->history[i];
      commutators.push_back({iterate.error, iterate.fock.data, iterate.projector.data, 1, Symmetry::kCommutator});
      for (std::size_t j = i; j < scf->history.size(); ++j) {
        const Iterate& older = scf->history[j];
        overlaps.push_back({&scf->scalars->error_overlaps.at(iterate.place).at(older.place), iterate.error.data,
                            older.error.data, older.error.elements()});
      }
    }
  }
  queue.matrices().multiply(commutators);
  queue.matrices().dot(overlaps);
}

/// The trapezoid rule tr((F + F') (P - P')) / 2 gives the energy change of a cycle to third order in the step. Unlike
/// a difference of total energies, it holds across the levels and loses no digits.
void measure_energy_changes(DeviceQueue& queue, States states) {
  std::vector<Combination> parts;
  std::vector<DotProduct> traces;
  for (const Scf* scf : states) {
    if (scf->schedule.next() != Action::kFullCycle || scf->history.size() < 2) continue;
    const Iterate& now = scf->newest();
    const Iterate& before = scf->history[1];
    const Matrix& sum = scf->system->scratch[0];
    const Matrix& step = scf->system->scratch[1];
    parts.push_back({.out = sum, .terms = {Term{now.fock.data, 1}, Term{before.fock.data, 1}}});
    parts.push_back({.out = step, .terms = {Term{now.projector.data, 1}, Term{before.projector.data, -1}}});
    traces.push_back({&scf->scalars->twice_energy_change, sum.data, step.data, sum.elements()});
    traces.push_back({&scf->scalars->fock_square, now.fock.data, now.fock.data, sum.elements()});
  }
  queue.matrices().combine(parts);
  queue.matrices().dot(traces);
}

}  // namespace

Scf::Scf(System& of, const Catalogue& catalogue, ScfScalars* device_scalars, Layout& layout)
    : system(&of),
      schedule(catalogue.method(), catalogue.has_coarse_level()),
      scalars(device_scalars),
      guess_fock(layout.matrix(of.functions)),
      correction(layout.matrix(of.functions)) {
  for (int place = 0; place < TUNE("DIIS", kDiisSpace); ++place) {
    unused.push_back({place, layout.matrix(of.functions), layout.matrix(of.functions), layout.matrix(of.functions)});
  }
}

void Scf::advance(const ScfScalars& outcome) {
  error_overlaps.assign(history.size(), std::vector<double>(history.size()));
  for (std::size_t i = 0; i < history.size(); ++i) {
    for (std::size_t j = i; j < history.size(); ++j) {
      error_overlaps[i][j] = error_overlaps[j][i] = outcome.error_overlaps.at(history[i].place).at(history[j].place);
    }
  }
  // PySCF's orbital gradient is 2 F_vo, and FP - PF holds F_vo twice.
  if (!history.empty()) gradient_norm = std::sqrt(2 * error_overlaps[0][0]);
  if (eigensolver_failed) gradient_norm = std::numeric_limits<double>::quiet_NaN();
  energy_change = history.size() < 2 ? std::numeric_limits<double>::infinity()
                                     : Channel::kElectronsPerOrbital * outcome.twice_energy_change / 2;
  calibrated = calibrated || schedule.next() == Action::kCalibrate;
  schedule.advance(gradient_norm, energy_change);
}

void run_scf_step(DeviceQueue& queue, States states) {
  if (states.empty()) return;
  std::vector<Scf*> moving;
  std::copy_if(states.begin(), states.end(), std::back_inserter(moving),
               [](const Scf* scf) { return is_cycle(scf->schedule.next()); });
  move_to_next_density(queue, moving);
  build_fock(queue,
             tasks_of(states, [](const Scf& scf) { return FockRequest{scf.system, scf.schedule.next_level()}; }));
  queue.enter(Stage::kScfAlgebra);
  transform(queue, tasks_of(states, [](const Scf& scf) {
              const System& system = *scf.system;
              return Transformation{fock_target(scf), system.orthonormal_transposed, system.channel.fock,
                                    system.scratch[0], 1};
            }));
  apply_corrections(queue, states);
  measure_errors(queue, states);
  measure_energy_changes(queue, states);
}

}  // namespace assay::dft
