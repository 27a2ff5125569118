// One rank's share of the matrix, and how each step of the elimination cuts it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/round_up.hpp"
#include "hpl/problem.hpp"
#include "kernels/math/block_cyclic.hpp"

namespace assay::hpl {

/// Local indices [begin, end).
struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::int64_t size() const { return end - begin; }
  [[nodiscard]] bool empty() const { return end <= begin; }
};

/// The elimination of global rows and columns [first, first + width).
struct Step {
  std::int64_t index = 0;
  std::int64_t first = 0;
  std::int64_t width = 0;
  int row_owner = 0;     ///< The process row that holds the diagonal block.
  int column_owner = 0;  ///< The process column that holds the panel.
  Range top;             ///< This rank's rows of the diagonal block: all or none.
  Range below;
  Range panel;  ///< This rank's columns of the panel: all or none.
  Range left;   ///< The trailing columns, in two halves. The left one starts with the next panel.
  Range right;

  [[nodiscard]] bool holds_diagonal() const { return !top.empty() && !panel.empty(); }
};

struct Shape {
  /// In FP64 the right-hand side is eliminated along with A, as its last column.
  Shape(const Problem& problem, int process_row, int process_column)
      : n(problem.n),
        nb(std::min(problem.nb, problem.n)),
        layout{{nb, problem.grid.p, process_row}, {nb, problem.grid.q, process_column}},
        rows(layout.rows.count_below(n)),
        columns(layout.columns.count_below(n)),
        stored_columns(layout.columns.count_below(problem.precision == Precision::kFp64 ? n + 1 : n)) {}

  [[nodiscard]] std::int64_t steps() const { return (n + nb - 1) / nb; }

  /// Past the last step, one of width 0.
  [[nodiscard]] Step step(std::int64_t index) const {
    const std::int64_t first = std::min(index * nb, n);
    const std::int64_t last = std::min(first + nb, n);
    const Range top{layout.rows.count_below(first), layout.rows.count_below(last)};
    const Range panel{layout.columns.count_below(first), layout.columns.count_below(last)};
    const std::int64_t split = std::min(stored_columns, round_up((panel.end + stored_columns + 1) / 2, nb));
    return {.index = index,
            .first = first,
            .width = last - first,
            .row_owner = layout.rows.owner(first),
            .column_owner = layout.columns.owner(first),
            .top = top,
            .below = {top.end, rows},
            .panel = panel,
            .left = {panel.end, split},
            .right = {split, stored_columns}};
  }

  /// No half of the trailing columns is wider.
  [[nodiscard]] std::int64_t widest_half() const { return std::min(stored_columns, (stored_columns / 2) + nb); }

  std::int64_t n;
  std::int64_t nb;
  kernels::CyclicLayout layout;
  std::int64_t rows;
  std::int64_t columns;  ///< Of A alone.
  std::int64_t stored_columns;
};

}  // namespace assay::hpl
