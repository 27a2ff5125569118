#include "dft/scf/minimiser.hpp"

#include <algorithm>
#include <cmath>

#include "dft/scf/transform.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

/// After this many steps the Fock matrix is too far from diagonal to estimate the curvature, and the search starts
/// anew.
constexpr int kStepsPerStart = 50;
constexpr double kLeastGap = 0.05;

/// dE/d(angle_ai) = 2 n F_ai, and the curvature is about 2 n (F_aa - F_ii), with n electrons to an orbital.
std::pair<Lbfgs::Vector, Lbfgs::Vector> gradient_and_curvature(DeviceQueue& queue, const System& system,
                                                               const SpinMatrices& orbitals, const SpinMatrices& fock) {
  const double factor = 2 * system.electrons_per_orbital();
  const std::size_t size = system.functions;
  std::vector<double> values(size * size);
  Lbfgs::Vector gradient;
  Lbfgs::Vector curvature;
  for (std::size_t n = 0; n < system.channels.size(); ++n) {
    const Channel& channel = system.channels[n];
    const Matrix& rows = channel.scratch[1];
    queue.matrices().combine(std::array{Combination{.out = rows, .terms = {Term{orbitals[n].data, 1, true}}}});
    transform(queue, {{channel.scratch[2], rows, fock[n], channel.scratch[0], 1}});
    queue.download(values, channel.scratch[2]);
    queue.finish();
    queue.enter(Stage::kScfAlgebra);
    for (int a = channel.occupied; a < system.rank; ++a) {
      for (int i = 0; i < channel.occupied; ++i) {
        gradient.push_back(factor * values[a * size + i]);
        curvature.push_back(factor * std::max(values[a * size + a] - values[i * size + i], kLeastGap));
      }
    }
  }
  return {gradient, curvature};
}

}  // namespace

std::vector<double> sorted_orbitals(DeviceQueue& queue, const Matrix& out, const Matrix& fock, const Matrix& projector,
                                    int occupied, int rank) {
  constexpr double kShift = 1e3;
  queue.matrices().combine(
      std::array{Combination{.out = out, .terms = {Term{fock.data, 1}, Term{projector.data, -kShift}}}});
  std::vector<double> energies = queue.matrices().diagonalise(out, rank);
  for (int n = 0; n < occupied && !energies.empty(); ++n) energies[n] += kShift;
  return energies;
}

// Between fragments that do not overlap, the gradient vanishes however wrongly the electrons are shared out. The angles
// that this returns therefore mix each pair of orbitals that is in the wrong order half and half.
std::optional<Lbfgs::Vector> Minimiser::start(DeviceQueue& queue, const System& system, const SpinMatrices& projector,
                                              const SpinMatrices& fock) {
  search_ = {};
  Lbfgs::Vector angles;
  for (std::size_t n = 0; n < system.channels.size(); ++n) {
    const int occupied = system.channels[n].occupied;
    const std::vector<double> energies =
        sorted_orbitals(queue, trial_[n], fock[n], projector[n], occupied, system.rank);
    if (energies.empty()) return std::nullopt;
    queue.matrices().transpose(trial_[n]);
    for (int a = occupied; a < system.rank; ++a) {
      for (int i = 0; i < occupied; ++i)
        angles.push_back(a + i + 1 == 2 * occupied && energies[i] - energies[a] > kWorstInversion / 2 ? 1 : 0);
    }
  }
  return angles;
}

// With R = 1 + the antisymmetric angles and R R^T = L L^T, the columns of C R^T L^-T are orthonormal again.
void Minimiser::rotate(DeviceQueue& queue, const System& system, const Lbfgs::Vector& angles) {
  auto angle = angles.begin();
  for (std::size_t n = 0; n < system.channels.size(); ++n) {
    const auto& [rotation, factor, rotated, unused] = system.channels[n].scratch;
    std::vector<double> values(rotation.elements());
    const Matrix on_host = {values.data(), rotation.size};
    for (int a = 0; a < on_host.size; ++a) {
      on_host(a, a) = 1;
      for (int i = 0; a >= system.channels[n].occupied && a < system.rank && i < system.channels[n].occupied; ++i) {
        on_host(i, a) = *angle++;
        on_host(a, i) = -on_host(i, a);
      }
    }
    queue.upload(reinterpret_cast<std::byte*>(rotation.data), std::as_bytes(std::span(values)));
    queue.matrices().multiply(
        std::array{Product{factor, rotation.data, rotation.data}, Product{rotated, base_[n].data, rotation.data}});
    queue.matrices().invert_cholesky(
        std::array{InverseCholesky{factor, system.cholesky_scratch[0], &system.scalars->overlap_singular}});
    queue.matrices().transpose(factor);
    queue.matrices().multiply(std::array{Product{trial_[n], rotated.data, factor.data}});
  }
}

bool Minimiser::step(DeviceQueue& queue, const System& system, const SpinMatrices& projector, const SpinMatrices& fock,
                     double energy, const SpinMatrices& next_projector) {
  Lbfgs::Move move = {true, {}};
  if (steps_++ % kStepsPerStart == 0) {
    std::optional<Lbfgs::Vector> angles = start(queue, system, projector, fock);
    if (!angles) return false;
    move.step = std::move(*angles);
  }
  if (std::find(move.step.begin(), move.step.end(), 1.0) == move.step.end()) {
    const auto [gradient, curvature] = gradient_and_curvature(queue, system, trial_, fock);
    move = search_.next(energy, gradient, curvature, 1e-11 + 1e-13 * std::fabs(energy));
  }
  if (move.accepted) std::swap(base_, trial_);
  rotate(queue, system, move.step);
  for (std::size_t n = 0; n < system.channels.size(); ++n) {
    const Channel& channel = system.channels[n];
    queue.matrices().combine(
        std::array{Combination{.out = next_projector[n], .shift = 1, .shifted = channel.occupied}});
    transform(queue, {{next_projector[n], trial_[n], next_projector[n], channel.scratch[0], 1}});
  }
  return true;
}

}  // namespace assay::dft
