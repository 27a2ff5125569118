// Density-fitted exact exchange and its gradient (Weigend, Phys. Chem. Chem. Phys. 4, 4285).
//
// With D = sum_i c_i^T c_i and Y[nu][i][Q] = sum_mu,P c_i,mu (mu nu|P) U_PQ, the matrix is K = sum_i,Q Y Y^T.
#pragma once

#include "dft/device_queue.hpp"
#include "dft/system.hpp"

namespace assay::dft {

/// Computes the stored tensors, if any. The metrics must be factorised.
void store_fitted_tensors(DeviceQueue& queue, const System& system);

/// Adds each channel's exchange, with its sign and fraction, to its half_fock.
void add_exchange(DeviceQueue& queue, Systems systems);

void add_exchange_gradient(DeviceQueue& queue, Systems systems);

}  // namespace assay::dft
