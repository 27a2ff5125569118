// The system as it was before the factorisation, generated anew in FP64 for each product.
#pragma once

#include <vector>

#include "device/buffer.hpp"
#include "hpl/solver_context.hpp"

namespace assay::hpl {

/// Host vectors are distributed like the matrix. A vector like x has an entry for each local column and is the same
/// down a process column; one like b has an entry for each local row and is the same along a process row.
using Vector = std::vector<double>;

/// All calls are collective over the grid.
class OriginalSystem {
 public:
  OriginalSystem(const SolverContext& context, kernels::LinearSystem system);

  [[nodiscard]] const Vector& b() const { return b_; }

  [[nodiscard]] Vector multiply(const Vector& x);

  /// HPL's test of a solution.
  [[nodiscard]] Accuracy accuracy(const Vector& x);

 private:
  [[nodiscard]] double norm_inf(const Vector& values);

  const SolverContext& context_;
  kernels::LinearSystem system_;
  Vector b_;
  device::Buffer<double> x_;
  device::Buffer<double> sums_;  ///< A x, then the row sums of |A|.
};

}  // namespace assay::hpl
