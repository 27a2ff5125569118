// What is computed once per molecule: integrals, factors, grids and the starting density.
#pragma once

#include "dft/device_queue.hpp"
#include "dft/system.hpp"

namespace assay::dft {

/// Afterwards, a system whose scalars call a matrix singular must go through repair_singular().
void set_up(DeviceQueue& queue, const Catalogue& catalogue, Systems systems);

/// Drops the eigenvectors that PySCF drops, which may lower the rank. False if the eigensolver fails.
bool repair_singular(DeviceQueue& queue, System& system, const SystemScalars& scalars);

}  // namespace assay::dft
