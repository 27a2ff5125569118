#include "dft/set_up.hpp"

#include <cmath>

namespace assay::dft {
namespace {

using namespace kernels::dft;

constexpr double kLeastOverlapEigenvalue = 1e-6;
constexpr double kLeastMetricEigenvalue = 1e-7;

/// It stays in this scratch matrix until repair_singular().
const Matrix& half_overlap(const System& system) { return system.scratch[0]; }

Combination symmetrised(const Matrix& out, const Matrix& half, double factor = 1) {
  return {.out = out, .terms = {Term{half.data, factor}, Term{half.data, factor, true}}};
}

Combination transposed(const Matrix& out, const Matrix& in) { return {.out = out, .terms = {Term{in.data, 1, true}}}; }

// X = L^-T spans the same orbitals as PySCF's eigenvectors unless one of those is dropped, which is when the Cholesky
// factorisation of S - 1e-6 fails.
void factorise(DeviceQueue& queue, Systems systems) {
  std::vector<Combination> matrices;
  std::vector<InverseCholesky> factors;
  for (const System* system : systems) {
    const Matrix& shifted = system->scratch[1];
    matrices.push_back(symmetrised(system->core, system->half_fock));
    matrices.push_back(symmetrised(system->orthonormal, half_overlap(*system)));
    matrices.push_back(symmetrised(shifted, half_overlap(*system)));
    matrices.back().shift = -kLeastOverlapEigenvalue;
    matrices.back().shifted = system->functions;
    factors.push_back({system->metric_factor, system->cholesky_scratch[0], &system->scalars->metric_singular});
    factors.push_back({system->orthonormal, system->cholesky_scratch[1], &system->scalars->overlap_singular});
    factors.push_back({shifted, system->cholesky_scratch[2], &system->scalars->overlap_singular});
  }
  queue.matrices().combine(matrices);
  queue.matrices().invert_cholesky(factors);
  queue.matrices().combine(tasks_of(
      systems, [](const System& system) { return transposed(system.orthonormal_transposed, system.orthonormal); }));
}

/// Replaces minus a symmetric matrix by its eigenvectors over the roots of their eigenvalues, as rows from the largest
/// down, with zeros for eigenvalues up to `least`. Returns how many are kept, or -1.
int whiten_rows(DeviceQueue& queue, const Matrix& negated, double least) {
  std::vector<double> factors = queue.matrices().diagonalise(negated, negated.size);
  if (factors.empty()) return -1;
  int kept = 0;
  for (double& value : factors) {
    kept += -value > least ? 1 : 0;
    value = -value > least ? 1 / std::sqrt(-value) : 0;
  }
  queue.matrices().scale_rows(negated, factors);
  return kept;
}

bool repair_overlap(DeviceQueue& queue, System& system) {
  queue.matrices().combine(std::array{symmetrised(system.orthonormal_transposed, half_overlap(system), -1)});
  system.rank = whiten_rows(queue, system.orthonormal_transposed, kLeastOverlapEigenvalue);
  queue.matrices().combine(std::array{transposed(system.orthonormal, system.orthonormal_transposed)});
  return system.rank >= 0;
}

bool repair_metric(DeviceQueue& queue, System& system) {
  const Matrix& factor = system.metric_factor;
  queue.stream().zero(factor.data, factor.elements() * static_cast<std::int64_t>(sizeof(double)));
  queue.integrals().metric(std::array{Metric{system.fit, factor}});
  queue.matrices().combine(std::array{Combination{.out = factor, .terms = {Term{factor.data, -1}}}});
  if (whiten_rows(queue, factor, kLeastMetricEigenvalue) < 0) return false;
  queue.matrices().transpose(factor);
  system.metric_triangular = false;
  return true;
}

}  // namespace

void set_up(DeviceQueue& queue, const Catalogue& catalogue, Systems systems) {
  if (systems.empty()) return;
  queue.enter(Stage::kOneElectron);
  queue.integrals().one_electron(tasks_of(systems, [](const System& system) {
    return OneElectron{system.pairs, system.nuclei, half_overlap(system), system.half_fock};
  }));
  queue.integrals().guess(tasks_of(systems, [](const System& system) {
    return AtomicGuess{system.atom_densities, system.atom_count, system.channel.density};
  }));
  queue.enter(Stage::kMetric);
  queue.integrals().metric(
      tasks_of(systems, [](const System& system) { return Metric{system.fit, system.metric_factor}; }));
  queue.enter(Stage::kFactorisation);
  factorise(queue, systems);
  queue.enter(Stage::kGridSetup);
  for (const Level level : kLevels) {
    queue.grid().set_up(tasks_of(systems, [&](const System& system) {
      return GridSetup{system.grids[level], catalogue.grid_threshold(level, system.atom_count), system.channel.fields,
                       system.kept_primitives[level]};
    }));
  }
}

bool repair_singular(DeviceQueue& queue, System& system, const SystemScalars& scalars) {
  if (scalars.overlap_singular == 0 && scalars.metric_singular == 0) return true;
  queue.enter(Stage::kFactorisation);
  return (scalars.overlap_singular == 0 || repair_overlap(queue, system)) &&
         (scalars.metric_singular == 0 || repair_metric(queue, system));
}

}  // namespace assay::dft
