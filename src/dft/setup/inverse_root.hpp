// The inverse root of a nearly singular matrix, from matrix products alone.
#pragma once

#include <cstdint>
#include <span>

#include "dft/device_queue.hpp"

namespace assay::dft {

/// Replaces A, of which the lower triangle is read, by X with X^T A X = 1. The leading `rank` columns of X span the
/// eigenvectors whose eigenvalues exceed `least`, and the others are zero.
struct InverseRoot {
  kernels::dft::Matrix matrix;
  double least;
  int rank = 0;
  double inverse_trace = 0;  ///< tr X X^T
};

/// What find_inverse_roots() allocates for a matrix.
std::int64_t inverse_root_bytes(int size);

/// Waits for the device. False if a matrix has a clearly negative eigenvalue, or if there is no memory.
bool find_inverse_roots(DeviceQueue& queue, std::span<InverseRoot> tasks);

}  // namespace assay::dft
