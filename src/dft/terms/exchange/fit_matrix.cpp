// The whole matrix K of one fit. U must meet all auxiliary functions at once, so what does not fit in memory is cut
// into blocks of orbitals or into ranges of U's columns. Each such part computes the integrals again.
#include <algorithm>

#include "dft/terms/exchange/fit_work.hpp"

namespace assay::dft {

using namespace kernels::dft;

void FitWork::add_matrices(Level level) {
  if (goes_by_columns()) return add_matrices_by_columns();
  const int columns = level == Level::kCoarse && fit_.factor_applied ? fit_.coarse_columns : columns_;
  for (const Channel& channel : system_.channels) add_matrix_by_orbitals(channel, columns);
}

// The two costs are in operations for each auxiliary function.
bool FitWork::goes_by_columns() const {
  constexpr double kOperationsPerIntegral = 3000;  // Of a matrix product, in the same time.
  const int at_once = fitted_columns_at_once();
  if (fit_.factor_applied || at_once == 0) return false;
  const auto rows = static_cast<double>(fit_.pattern.rows);
  const double pass = kOperationsPerIntegral * rows * static_cast<double>(fit_.metric.operators.size()) *
                      (aux_ - fit_.stored_columns) / aux_;
  const double per_row = fit_.metric.triangular ? aux_ : 2 * kept_;
  double by_orbitals = 0;
  for (const Channel& channel : system_.channels) {
    const auto blocks = static_cast<double>(blocks_of(channel, exchange_.memory.work / (functions_ * aux_)).size());
    by_orbitals += blocks * pass + per_row * system_.functions * channel.density_rank;
  }
  const int ranges = (kept_ + at_once - 1) / at_once;
  return (fit_.metric.triangular ? (ranges + 1) / 2.0 : ranges) * pass + per_row * rows < by_orbitals;
}

/// `y` is Y U, or some of its columns.
void FitWork::add_gram(const Channel& channel, const double* y, int orbitals, int width) {
  queue_.enter(Stage::kExchangeMatrix);
  const Strided<const double> rows = {y, width, functions_ * width};
  kernels_.add_gram({.a = rows,
                     .b = rows,
                     .batch = orbitals,
                     .length = width,
                     .scale = scale_,
                     .out = channel.half_fock,
                     .columns = system_.functions});
  bound_queue();
}

void FitWork::add_matrix_by_orbitals(const Channel& channel, int columns) {
  const std::int64_t per_orbital = functions_ * columns;
  for (const Block& block : blocks_of(channel, exchange_.memory.work / per_orbital)) {
    for (int first = 0, width = 0; first < columns; first += width) {
      width = std::min(first < fit_.stored_columns ? fit_.stored_columns : slice_, columns - first);
      transform(block, tensor_columns(first, width), width, {exchange_.work + first, columns, per_orbital});
    }
    if (fit_.factor_applied) {
      add_gram(channel, exchange_.work, block.count, columns);
      continue;
    }
    const std::int64_t step = exchange_.memory.scratch / (functions_ * kept_);
    for (std::int64_t first = 0; first < block.count; first += step) {
      const std::int64_t orbitals = std::min(step, block.count - first);
      apply_factor(exchange_.work + first * per_orbital, exchange_.scratch, orbitals * functions_);
      add_gram(channel, exchange_.scratch, static_cast<int>(orbitals), kept_);
    }
  }
}

/// Whole slices. Zero if the work buffer has no room for one, or the scratch buffer none for a block's Y.
int FitWork::fitted_columns_at_once() const {
  if (exchange_.memory.scratch < ExchangeMemory::kBlockUnit * functions_ * slice_) return 0;
  return static_cast<int>(std::min<std::int64_t>(exchange_.memory.work / fit_.pattern.rows / slice_, kept_) * slice_);
}

/// Fills the work buffer with these columns of (mu nu|P) U.
void FitWork::fit_columns(int first, int width) {
  const bool triangular = fit_.metric.triangular;
  for (int from = 0; from < (triangular ? first + width : aux_); from += slice_) {
    const int depth = std::min(slice_, aux_ - from);
    const int skipped = triangular ? std::max(0, from - first) : 0;
    const Strided<const double> tensor = tensor_columns(from, depth);
    queue_.enter(Stage::kExchangeFit);
    kernels_.multiply({.out = {exchange_.work + skipped, width},
                       .a = tensor,
                       .b = {&fit_.metric.factor(from, first + skipped), aux_},
                       .rows = fit_.pattern.rows,
                       .columns = width - skipped,
                       .depth = depth,
                       .keep = from == 0 ? 0.0 : 1.0});
    bound_queue();
  }
}

// The narrow range comes first, where a triangular U needs few integrals.
void FitWork::add_matrices_by_columns() {
  const int at_once = fitted_columns_at_once();
  const int before_last_slice = (kept_ - 1) / slice_ * slice_;
  for (int first = 0, last = before_last_slice % at_once + slice_; first < kept_; first = last, last += at_once) {
    const int range = std::min(last, kept_) - first;
    fit_columns(first, range);
    for (const Channel& channel : system_.channels) {
      for (const Block& block : blocks_of(channel, exchange_.memory.scratch / (functions_ * slice_))) {
        for (int done = 0; done < range; done += slice_) {
          const int width = std::min(slice_, range - done);
          transform(block, {exchange_.work + done, range}, width, {exchange_.scratch, width, functions_ * width});
          add_gram(channel, exchange_.scratch, block.count, width);
        }
      }
    }
  }
}

}  // namespace assay::dft
