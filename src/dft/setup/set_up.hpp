// What is computed once per molecule: integrals, factors, grids and the starting density.
#pragma once

#include "dft/device_queue.hpp"
#include "dft/system.hpp"

namespace assay::dft {

/// Once the queue has finished, each system must go through complete_set_up().
void set_up(DeviceQueue& queue, const EnergyTerms& terms, Systems systems);

/// Drops the eigenvectors that PySCF drops from a matrix that the scalars call singular, which may lower the rank, and
/// lets the terms complete theirs. False if that fails.
bool complete_set_up(DeviceQueue& queue, const EnergyTerms& terms, System& system, const SystemScalars& scalars);

}  // namespace assay::dft
