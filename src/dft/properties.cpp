#include "dft/properties.hpp"

#include <algorithm>
#include <cmath>

#include "dft/kohn_sham.hpp"
#include "dft/transform.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;
using Slots = std::span<Slot* const>;

/// P F P; on the way there, scratch[0] becomes P F.
const Matrix& occupied_fock(const Slot& slot) { return slot.system.scratch[1]; }

bool has_virtual_orbitals(const System& system) { return system.rank > system.channel.occupied; }

// With b above every |orbital energy|, the HOMO dominates P (b + F) P and the LUMO dominates Q (b - F) Q, Q = 1 - P.
void find_frontier_orbitals(DeviceQueue& queue, Slots slots) {
  std::vector<Combination> starts;
  std::vector<Purification> searches;
  std::vector<DotProduct> energies;
  for (const Slot* slot : slots) {
    const System& system = slot->system;
    const double* projector = slot->scf.newest().projector.data;
    const double* fock = slot->scf.newest().fock.data;
    const double bound = slot->fock_norm + 1;
    const auto search = [&](const Combination& start, const Matrix& scratch, double* progress, double* energy) {
      starts.push_back(start);
      searches.push_back({Purification::Goal::kDominantEigenvector, start.out, scratch.data, progress, system.rank, 1});
      energies.push_back({energy, start.out.data, fock, start.out.elements()});
    };
    search({.out = system.scratch[2], .terms = {Term{occupied_fock(*slot).data, 1}, Term{projector, bound}}},
           system.scratch[0], system.purification_progress[0], &slot->scalars->homo);
    if (!has_virtual_orbitals(system)) continue;
    const double* product = system.scratch[0].data;
    search({.out = system.scratch[3],
            .terms = {Term{product, 1}, Term{product, 1, true}, Term{fock, -1}, Term{occupied_fock(*slot).data, -1},
                      Term{projector, -bound}},
            .shift = bound,
            .shifted = system.rank},
           system.half_fock, system.purification_progress[1], &slot->scalars->lumo);
  }
  queue.matrices().combine(starts);
  queue.matrices().purify(searches);
  queue.matrices().dot(energies);
}

bool all_finite(const chem::MoleculeResult& result) {
  const auto finite = [](const chem::Vector3& v) { return std::isfinite(v[0] + v[1] + v[2]); };
  return std::isfinite(result.energy) && finite(result.dipole) &&
         std::all_of(result.forces.begin(), result.forces.end(), finite);
}

}  // namespace

void queue_properties(DeviceQueue& queue, Slots slots, bool forces) {
  if (slots.empty()) return;
  queue.enter(Stage::kProperties);
  transform(queue, tasks_of(slots, [](const Slot& slot) {
              const Iterate& last = slot.scf.newest();
              return Transformation{occupied_fock(slot), last.projector, last.fock, slot.system.scratch[0], 1};
            }));
  find_frontier_orbitals(queue, slots);
  queue.integrals().add_first_moment(tasks_of(slots, [](const Slot& slot) {
    return FirstMoment{slot.system.pairs.clouds, slot.system.gradient + 3 * std::ptrdiff_t{slot.system.atom_count}};
  }));
  if (forces) {
    transform(queue, tasks_of(slots, [](const Slot& slot) {
                const System& system = slot.system;
                return Transformation{occupied_fock(slot), system.orthonormal, occupied_fock(slot), system.scratch[0],
                                      Channel::kElectronsPerOrbital};
              }));
    add_gradient(queue, tasks_of(slots, [](Slot& slot) { return GradientRequest{&slot.system, occupied_fock(slot)}; }));
  }
  queue.enter(Stage::kProperties);
  for (Slot* slot : slots) {
    slot->gradient.resize(3 * static_cast<std::size_t>(slot->system.atom_count + 1));
    queue.download(std::as_writable_bytes(std::span(slot->gradient)), slot->system.gradient);
  }
}

chem::MoleculeResult converged_result(const Slot& slot, const SlotScalars& scalars, bool forces) {
  const chem::Molecule& molecule = slot.job.molecule;
  const std::size_t atoms = molecule.numbers.size();
  const NuclearRepulsion repulsion = nuclear_repulsion(molecule);
  chem::MoleculeResult result;
  result.status = chem::Status::kConverged;
  result.energy = scalars.system.electronic_energy() + repulsion.energy;
  result.homo = scalars.homo;
  if (has_virtual_orbitals(slot.system)) result.lumo = scalars.lumo;
  result.gradient_norm = slot.scf.gradient_norm;
  if (forces) result.forces.resize(atoms);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    double dipole = molecule.charge * slot.origin.at(axis) - slot.gradient[3 * atoms + axis];
    for (std::size_t atom = 0; atom < atoms; ++atom) {
      dipole += molecule.numbers[atom] * (molecule.positions_bohr[atom].at(axis) - slot.origin.at(axis));
      if (forces) result.forces[atom].at(axis) = -(slot.gradient[3 * atom + axis] + repulsion.gradient[atom].at(axis));
    }
    result.dipole.at(axis) = dipole;
  }
  return all_finite(result) ? result : failure(chem::Status::kFailed, "the energy or the forces are not finite");
}

}  // namespace assay::dft
