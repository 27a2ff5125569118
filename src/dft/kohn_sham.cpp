#include "dft/kohn_sham.hpp"

#include <cmath>

#include "dft/terms/exchange.hpp"
#include "kernels/math/elementary.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;
using Requests = std::span<const FockRequest>;

GridPass semilocal_pass(const Quadrature& quadrature, const Channel& channel, Level level) {
  return {quadrature.grids[level], channel.density, channel.fields, channel.tau, channel.half_fock};
}

GridPass nonlocal_pass(const System& system, const Nonlocal& nonlocal, Level level) {
  return {nonlocal.quadrature.grids[level], system.density, nonlocal.fields, nullptr, system.half_fock};
}

Vv10Pass vv10_pass(const Nonlocal& nonlocal, Level level, double* gradient) {
  return {nonlocal.quadrature.grids[level],
          nonlocal.fields,
          nonlocal.quadrature.energy_density,
          nonlocal.scratch,
          gradient,
          level};
}

void begin_build(DeviceQueue& queue, Requests requests) {
  std::vector<Combination> starts;
  for (const auto& [system, level] : requests) {
    for (const Channel& channel : system->channels) starts.push_back({.out = channel.half_fock});
    if (system->restricted()) continue;
    starts.push_back({.out = system->half_fock});
    starts.push_back({.out = system->density,
                      .terms = {Term{system->channels[0].density.data, 1}, Term{system->channels[1].density.data, 1}}});
  }
  queue.enter(Stage::kScfAlgebra);
  queue.matrices().combine(starts);
}

/// Comes first, so that half_fock holds nothing else when its energy is taken.
void add_exact_exchange(DeviceQueue& queue, Requests requests) {
  std::vector<System*> systems;
  std::vector<DotProduct> energies;
  for (const auto& [system, level] : requests) {
    if (!system->exchange) continue;
    systems.push_back(system);
    for (std::size_t n = 0; level == Level::kFull && n < system->channels.size(); ++n) {
      const Channel& channel = system->channels[n];
      energies.push_back({&system->scalars->exchange_energy.at(n), channel.density.data, channel.half_fock.data,
                          channel.density.elements()});
    }
  }
  add_exchange(queue, systems);
  queue.matrices().dot(energies);
}

void add_coulomb(DeviceQueue& queue, Requests requests) {
  std::vector<Coulomb> tasks;
  std::vector<FactoredSolve> fits;
  for (const auto& [system, level] : requests) {
    const MetricFactor& metric = system->metrics.front();
    tasks.push_back(system->coulomb(level));
    fits.push_back(
        {metric.factor, metric.triangular, system->projection, system->half_solved_projection, system->coefficients});
  }
  queue.enter(Stage::kCoulombProjection);
  queue.integrals().project(tasks);
  queue.enter(Stage::kCoulombFit);
  queue.matrices().solve(fits);
  queue.enter(Stage::kCoulombMatrix);
  queue.integrals().add_coulomb(tasks);
}

void add_exchange_correlation(DeviceQueue& queue, Requests requests, Level level) {
  std::vector<GridPass> passes;
  std::vector<FunctionalPass> functionals;
  std::vector<Vv10Pass> nonlocals;
  for (const FockRequest& request : requests) {
    if (request.level != level) continue;
    const System& system = *request.system;
    if (const auto& quadrature = system.semilocal) {
      const Grid& grid = quadrature->grids[level];
      FunctionalPass functional = {grid.weights, grid.point_count(), 0, {}, {}, quadrature->energy_density};
      for (const Channel& channel : system.channels) {
        passes.push_back(semilocal_pass(*quadrature, channel, level));
        functional.fields.at(functional.channels) = channel.fields;
        functional.tau.at(functional.channels++) = channel.tau;
      }
      functionals.push_back(functional);
    }
    if (system.nonlocal) {
      passes.push_back(nonlocal_pass(system, *system.nonlocal, level));
      nonlocals.push_back(vv10_pass(*system.nonlocal, level, nullptr));
    }
  }
  if (passes.empty()) return;
  queue.enter(level == Level::kFull ? Stage::kFullXcDensity : Stage::kCoarseXcDensity);
  queue.grid().evaluate_density(passes);
  queue.functional().evaluate(functionals);
  if (!nonlocals.empty()) {
    queue.enter(Stage::kVv10);
    queue.functional().evaluate_vv10(nonlocals);
  }
  queue.enter(level == Level::kFull ? Stage::kFullXcMatrix : Stage::kCoarseXcMatrix);
  queue.grid().add_potential(passes);
}

void end_build(DeviceQueue& queue, Requests requests) {
  std::vector<Combination> sums;
  std::vector<DotProduct> energies;
  const auto integrate = [&](double* out, const Quadrature& quadrature) {
    energies.push_back(
        {out, quadrature.grids.full.weights, quadrature.energy_density, quadrature.grids.full.point_count()});
  };
  for (const auto& [system, level] : requests) {
    const double* shared = system->restricted() ? nullptr : system->half_fock.data;
    for (const Channel& channel : system->channels) {
      const double* half = channel.half_fock.data;
      sums.push_back({.out = channel.fock,
                      .terms = {Term{half, 1}, Term{half, 1, true}, Term{system->core.data, 1}, Term{shared, 1},
                                Term{shared, 1, true}}});
    }
    if (level != Level::kFull) continue;
    SystemScalars* out = system->scalars;
    const double* half_solved = system->half_solved_projection;
    energies.push_back({&out->core_energy, system->density.data, system->core.data, system->core.elements()});
    energies.push_back({&out->twice_coulomb_energy, half_solved, half_solved, system->metrics.front().factor.stride()});
    if (const auto& semilocal = system->semilocal) integrate(&out->xc_energy, *semilocal);
    if (const auto& nonlocal = system->nonlocal) integrate(&out->nonlocal_energy, nonlocal->quadrature);
  }
  queue.enter(Stage::kScfAlgebra);
  queue.matrices().combine(sums);
  queue.matrices().dot(energies);
}

void add_grid_gradient(DeviceQueue& queue, Systems systems) {
  std::vector<GridGradient> orbitals;
  std::vector<WeightGradient> weights;
  std::vector<GridPass> nonlocal_densities;
  std::vector<Vv10Pass> nonlocal_motions;
  std::vector<WeightGradient> nonlocal_weights;
  for (const System* system : systems) {
    const bool response = system->response_scratch != nullptr;
    const auto of_weights = [&](const Quadrature& quadrature) {
      return WeightGradient{quadrature.grids.full, quadrature.energy_density, system->gradient,
                            system->response_scratch};
    };
    if (const auto& semilocal = system->semilocal) {
      const Quadrature& quadrature = *semilocal;
      for (const Channel& channel : system->channels) {
        orbitals.push_back({semilocal_pass(quadrature, channel, Level::kFull), system->gradient, response});
      }
      if (response) weights.push_back(of_weights(quadrature));
    }
    if (const auto& nonlocal = system->nonlocal) {
      orbitals.push_back({nonlocal_pass(*system, *nonlocal, Level::kFull), system->gradient, response});
      if (!response) continue;
      nonlocal_densities.push_back(orbitals.back().pass);
      nonlocal_motions.push_back(vv10_pass(*nonlocal, Level::kFull, system->gradient));
      nonlocal_weights.push_back(of_weights(nonlocal->quadrature));
    }
  }
  queue.enter(Stage::kXcGradient);
  queue.grid().evaluate_density(nonlocal_densities);
  if (!nonlocal_motions.empty()) queue.functional().evaluate_vv10(nonlocal_motions);
  queue.grid().add_gradient(orbitals);
  queue.grid().add_weight_gradient(weights);
  queue.grid().add_weight_gradient(nonlocal_weights);
}

}  // namespace

void build_fock(DeviceQueue& queue, Requests requests) {
  if (requests.empty()) return;
  begin_build(queue, requests);
  add_exact_exchange(queue, requests);
  add_coulomb(queue, requests);
  for (const Level level : kLevels) add_exchange_correlation(queue, requests, level);
  end_build(queue, requests);
}

void add_gradient(DeviceQueue& queue, ElementTables& tables, std::span<const GradientRequest> requests) {
  std::vector<System*> systems;
  std::vector<IntegralGradient> of_integrals;
  for (const auto& [system, weighted] : requests) {
    systems.push_back(system);
    of_integrals.push_back({system->coulomb(Level::kFull), system->nuclei, weighted, system->gradient});
  }
  queue.enter(Stage::kIntegralGradient);
  queue.integrals().add_gradient(of_integrals);
  tables.core_potentials().add_gradients(tasks_of(
      systems, [](const System& system) { return CoreGradient{system.core_sites, system.density, system.gradient}; }));
  add_grid_gradient(queue, systems);
  add_exchange_gradient(queue, systems);
}

NuclearRepulsion nuclear_repulsion(const std::vector<int>& charges, const std::vector<chem::Vector3>& positions_bohr) {
  NuclearRepulsion result = {0, std::vector<chem::Vector3>(charges.size())};
  for (std::size_t a = 0; a < charges.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      const Point r = difference(positions_bohr[a], positions_bohr[b]);
      const double energy = charges[a] * charges[b] / std::sqrt(dot(r, r));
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
