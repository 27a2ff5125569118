#include "dft/kohn_sham.hpp"

#include <utility>

namespace assay::dft {
namespace {

using namespace kernels::dft;

void begin_build(DeviceQueue& queue, FockRequests requests) {
  std::vector<Combination> starts;
  for (const FockRequest& request : requests) {
    const System* system = request.system;
    for (const Channel& channel : system->channels) starts.push_back({.out = channel.half_fock});
    if (system->restricted()) continue;
    starts.push_back({.out = system->half_fock});
    starts.push_back({.out = system->density,
                      .terms = {Term{system->channels[0].density.data, 1}, Term{system->channels[1].density.data, 1}}});
  }
  queue.enter(Stage::kScfAlgebra);
  queue.matrices().combine(starts);
}

void end_build(DeviceQueue& queue, const EnergyTerms& terms, FockRequests requests) {
  std::vector<Combination> sums;
  std::vector<DotProduct> energies;
  for (const FockRequest& request : requests) {
    const System* system = request.system;
    const double* shared = system->restricted() ? nullptr : system->half_fock.data;
    for (const Channel& channel : system->channels) {
      const double* half = channel.half_fock.data;
      sums.push_back({.out = channel.fock,
                      .terms = {Term{half, 1}, Term{half, 1, true}, Term{system->core.data, 1}, Term{shared, 1},
                                Term{shared, 1, true}}});
    }
    if (request.level != Level::kFull) continue;
    energies.push_back(
        {&system->scalars->core_energy, system->density.data, system->core.data, system->core.elements()});
    for (const auto& term : terms) term->list_energies(*system, energies);
  }
  queue.enter(Stage::kScfAlgebra);
  queue.matrices().combine(sums);
  queue.matrices().dot(energies);
}

}  // namespace

Shortcuts shortcuts_of(const EnergyTerms& terms, const System& system) {
  Shortcuts all;
  for (const auto& term : terms) {
    const Shortcuts own = term->shortcuts(system);
    all = {all.coarse_level || own.coarse_level, all.incomplete_builds || own.incomplete_builds};
  }
  return all;
}

void build_fock(DeviceQueue& queue, const EnergyTerms& terms, FockRequests requests) {
  if (requests.empty()) return;
  begin_build(queue, requests);
  for (const auto& term : terms) term->begin_fock(requests);
  for (const auto& term : terms) term->add_fock(requests);
  end_build(queue, terms, requests);
}

void add_gradient(const EnergyTerms& terms, GradientRequests requests) {
  if (requests.empty()) return;
  for (const auto& term : terms) term->add_gradient(requests);
}

double electronic_energy(const EnergyTerms& terms, const SystemScalars& scalars) {
  double sum = scalars.core_energy;
  for (std::size_t n = 0; n < terms.size(); ++n) {
    for (const double part : scalars.term_energies.at(n)) sum += terms[n]->energy_factor() * part;
  }
  return sum;
}

Totals totals_of(const EnergyTerms& terms, const System& system, const SystemScalars& scalars,
                 std::vector<chem::Vector3> electronic_gradient) {
  Totals totals = {electronic_energy(terms, scalars), std::move(electronic_gradient)};
  for (const auto& term : terms) term->add_on_host(system, totals);
  return totals;
}

std::vector<chem::Vector3> forces_from(std::vector<chem::Vector3> gradient) {
  for (chem::Vector3& atom : gradient) atom = {-atom[0], -atom[1], -atom[2]};
  return gradient;
}

}  // namespace assay::dft
