// What is computed once per molecule: integrals, factors, grids and the starting density.
#pragma once

#include "dft/device_queue.hpp"
#include "dft/system.hpp"

namespace assay::dft {

/// Once the queue has finished, each system must go through complete_set_up().
void set_up(DeviceQueue& queue, ElementTables& tables, Systems systems);

/// Drops the eigenvectors that PySCF drops from a matrix that the scalars call singular, which may lower the rank, and
/// stores the tensors of exact exchange. False if the eigensolver fails.
bool complete_set_up(DeviceQueue& queue, System& system, const SystemScalars& scalars);

}  // namespace assay::dft
