// Eigenvectors of many symmetric matrices at once.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/api/dft_basis.hpp"
#include "kernels/api/stream.hpp"

namespace assay::kernels::dft {

struct Eigenproblem {
  Matrix matrix;
  int rank;  ///< Rows and columns beyond this are zero and stay so.
};

class Eigensolver {
 public:
  virtual ~Eigensolver() = default;

  /// Replaces the rows of each matrix by its eigenvectors, and returns its eigenvalues in ascending order, or none if
  /// the solver fails on it. Waits for the device.
  virtual std::vector<std::vector<double>> diagonalise(std::span<const Eigenproblem> tasks) = 0;
};

namespace on_cpu {
std::unique_ptr<Eigensolver> make_eigensolver();
}

namespace on_cuda {
std::unique_ptr<Eigensolver> make_eigensolver(Stream& stream);
}

}  // namespace assay::kernels::dft
