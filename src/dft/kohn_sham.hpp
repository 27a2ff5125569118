// The Fock matrix, the energy and the forces at a given density, for many molecules at once.
#pragma once

#include <span>

#include "chem/molecule.hpp"
#include "dft/device_queue.hpp"
#include "dft/system.hpp"

namespace assay::dft {

struct FockRequest {
  System* system;
  Level level;
};

/// From each channel's density to its Fock matrix. The full level also leaves the energies in the scalars.
void build_fock(DeviceQueue& queue, std::span<const FockRequest> requests);

struct GradientRequest {
  System* system;
  Matrix energy_weighted_density;  ///< Of both spins. It must not be a channel's third or fourth scratch matrix.
};

/// Adds the electrons' part of the gradient. Follows a full-level build_fock() at the same density.
void add_gradient(DeviceQueue& queue, ElementTables& tables, std::span<const GradientRequest> requests);

struct NuclearRepulsion {
  double energy = 0;
  std::vector<chem::Vector3> gradient;
};

/// `charges` are those of the nuclei with their frozen cores.
NuclearRepulsion nuclear_repulsion(const std::vector<int>& charges, const std::vector<chem::Vector3>& positions_bohr);

}  // namespace assay::dft
