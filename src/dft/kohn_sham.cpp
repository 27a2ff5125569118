#include "dft/kohn_sham.hpp"

#include <cmath>

#include "kernels/math/elementary.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

void add_coulomb(DeviceQueue& queue, std::span<const FockRequest> requests) {
  std::vector<Coulomb> tasks;
  std::vector<FactoredSolve> fits;
  for (const auto& [system, level] : requests) {
    tasks.push_back(system->coulomb(level));
    fits.push_back({system->metric_factor, system->metric_triangular, system->projection, system->whitened_projection,
                    system->coefficients});
  }
  queue.enter(Stage::kCoulombProjection);
  queue.integrals().project(tasks);
  queue.enter(Stage::kCoulombFit);
  queue.matrices().solve(fits);
  queue.enter(Stage::kCoulombMatrix);
  queue.integrals().add_coulomb(tasks);
}

void add_exchange_correlation(DeviceQueue& queue, std::span<const FockRequest> requests, Level level) {
  std::vector<GridPass> passes;
  for (const FockRequest& request : requests) {
    if (request.level == level) passes.push_back(request.system->grid_pass(level));
  }
  if (passes.empty()) return;
  queue.enter(level == Level::kFull ? Stage::kFullXcDensity : Stage::kCoarseXcDensity);
  queue.grid().evaluate_density(passes);
  queue.grid().evaluate_functional(passes);
  queue.enter(level == Level::kFull ? Stage::kFullXcMatrix : Stage::kCoarseXcMatrix);
  queue.grid().add_potential(passes);
}

}  // namespace

void build_fock(DeviceQueue& queue, std::span<const FockRequest> requests) {
  if (requests.empty()) return;
  std::vector<Combination> starts;
  std::vector<Combination> sums;
  std::vector<DotProduct> energies;
  for (const auto& [system, level] : requests) {
    const Matrix& half = system->half_fock;
    starts.push_back({.out = half});
    sums.push_back({.out = system->channel.fock,
                    .terms = {Term{half.data, 1}, Term{half.data, 1, true}, Term{system->core.data, 1}}});
    if (level != Level::kFull) continue;
    SystemScalars* out = system->scalars;
    const double* whitened = system->whitened_projection;
    energies.push_back({&out->core_energy, system->channel.density.data, system->core.data, half.elements()});
    energies.push_back({&out->twice_coulomb_energy, whitened, whitened, system->metric_factor.stride()});
    energies.push_back(
        {&out->xc_energy, system->grids.full.weights, system->energy_density, system->grids.full.point_count()});
  }
  queue.enter(Stage::kScfAlgebra);
  queue.matrices().combine(starts);
  add_coulomb(queue, requests);
  for (const Level level : kLevels) add_exchange_correlation(queue, requests, level);
  queue.enter(Stage::kScfAlgebra);
  queue.matrices().combine(sums);
  queue.matrices().dot(energies);
}

void add_gradient(DeviceQueue& queue, std::span<const GradientRequest> requests) {
  std::vector<IntegralGradient> of_integrals;
  std::vector<GridGradient> of_grids;
  for (const auto& [system, weighted] : requests) {
    of_integrals.push_back({system->coulomb(Level::kFull), system->nuclei, weighted, system->gradient});
    of_grids.push_back({system->grid_pass(Level::kFull), system->gradient, system->response_scratch});
  }
  queue.enter(Stage::kIntegralGradient);
  queue.integrals().add_gradient(of_integrals);
  queue.enter(Stage::kXcGradient);
  queue.grid().add_gradient(of_grids);
}

NuclearRepulsion nuclear_repulsion(const chem::Molecule& molecule) {
  NuclearRepulsion result = {0, std::vector<chem::Vector3>(molecule.numbers.size())};
  for (std::size_t a = 0; a < molecule.numbers.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      const Point r = difference(molecule.positions_bohr[a], molecule.positions_bohr[b]);
      const double energy = molecule.numbers[a] * molecule.numbers[b] / std::sqrt(dot(r, r));
      result.energy += energy;
      for (int axis = 0; axis < 3; ++axis) {
        const double push = energy * r.at(axis) / dot(r, r);
        result.gradient[a].at(axis) -= push;
        result.gradient[b].at(axis) += push;
      }
    }
  }
  return result;
}

}  // namespace assay::dft
