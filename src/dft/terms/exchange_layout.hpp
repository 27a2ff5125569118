// The memory of one molecule's exact exchange.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "dft/layout.hpp"
#include "dft/setup/molecule_plan.hpp"

namespace assay::dft {

/// Work goes through two buffers, in as many blocks of occupied orbitals and slices of auxiliary functions as their
/// size requires.
struct ExchangeMemory {
  bool stored = true;  ///< If not, the three-centre integrals are computed again for each block.
  std::int64_t buffer_size = 0;

  /// With the tensor stored, and buffers that take all occupied orbitals at once unless those are very many.
  static ExchangeMemory ample(const MoleculePlan& plan);

  /// Without the tensor, and buffers as large as fit into `bytes`, but never below what one orbital needs.
  static ExchangeMemory direct(const MoleculePlan& plan, std::int64_t bytes);
};

struct Exchange {
  Exchange(const MoleculePlan& plan, const ElementTables& tables, const ExchangeMemory& chosen,
           const kernels::dft::AuxPrimitive* primitives, Layout& layout);

  struct Fit {
    ExchangeTerm term;
    double* tensor;  ///< (mu nu|P) U, if stored.
  };

  std::vector<Fit> fits;
  ExchangeMemory memory;
  std::array<double*, 2> buffers{};
  kernels::dft::FitFunctions functions;

  // For the gradient.
  std::vector<int> group_monomials;  ///< Where each group of auxiliary primitives begins, and the last ends.
  kernels::dft::HermiteSet elements;
  int* element_rows = nullptr;
  kernels::dft::HermiteSet function_gaussians;  ///< Minus each auxiliary function, primitive by primitive.
  const int* function_rows = nullptr;
  double* metric_weights = nullptr;  ///< [function][monomial]
};

}  // namespace assay::dft
