// LU with partial pivoting of one panel, by the ranks of its process column.
#pragma once

#include <cstdint>
#include <span>

#include "hpl/arena.hpp"
#include "hpl/solver_context.hpp"

namespace assay::hpl {

/// A panel as it is factored and broadcast: the diagonal block, then this rank's rows below it.
struct PanelSpace {
  PanelSpace(const Problem& problem, const Shape& shape, Arena& arena);

  [[nodiscard]] MatrixView<double> panel(const Step& step) const {
    return reshaped(buffer, step.width + step.below.size(), step.width);
  }

  MatrixView<double> buffer;  ///< Tall enough for a gathered panel.
  std::span<std::int64_t> row_ids;
  std::span<std::int64_t> pivots;
  MatrixView<double> offers;
};

/// A short panel is gathered to the rank with the diagonal block; a tall one is pivoted column by column in place.
bool gathers_panel(const SolverContext& context, const Step& step);

/// Factors the step's columns of `matrix` into space.panel(step) and space.pivots, on every rank of the process column.
void factor_pivoted_panel(const SolverContext& context, const PanelSpace& space, MatrixView<double> matrix,
                          const Step& step);

}  // namespace assay::hpl
