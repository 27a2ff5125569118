// One molecule's exact exchange on the device.
#pragma once

#include <optional>
#include <vector>

#include "dft/system.hpp"
#include "dft/terms/exchange/memory.hpp"

namespace assay::dft {

/// One interaction, fitted in one auxiliary basis.
struct ExchangeFit {
  double fraction;
  MetricFactor metric;
  kernels::dft::FitFunctions functions;
  kernels::dft::PairPattern pattern;
  double* tensor = nullptr;  ///< The leading columns of (mu nu|P). The others are computed whenever they are needed.
  int stored_columns;
  bool factor_applied;              ///< The tensor is stored whole, as (mu nu|P) U.
  float* rounded_tensor = nullptr;  ///< A copy of the coarse columns, where there is no coarse fit.
  int coarse_columns = 0;           ///< The leading ones, which the coarse cycles then take.
  int guess_columns = 0;            ///< Enough for the free atoms' density.
};

/// The auxiliary shells that the gradient takes at once.
struct AuxSlice {
  int first_group;
  int last_group;
  int first_shell;
  int last_shell;
  int first_monomial;
  int width;  ///< Its monomials, with padding.
};

struct Exchange {
  Exchange(const MoleculePlan& plan, const ElementTables& tables, const System& system, const ExchangeMemory& chosen,
           Layout& layout);

  ExchangeMemory memory;
  double* work;
  double* scratch = nullptr;
  std::vector<ExchangeFit> fits;
  std::optional<ExchangeFit> coarse_fit;  ///< Takes the place of all others at the coarse level.
  kernels::dft::FitSet coarse_basis;

  // For the gradient.
  std::vector<AuxSlice> slices;
  kernels::dft::HermiteSet elements;
  int* element_rows = nullptr;
  kernels::dft::HermiteSet function_gaussians;  ///< Minus each auxiliary function, primitive by primitive.
  const int* function_rows = nullptr;
};

}  // namespace assay::dft
