#include <algorithm>

#include "dft/terms/exchange/fit_work.hpp"

namespace assay::dft {

using namespace kernels::dft;

// The derivative is scale * (sum (c^T Z c) d(mu nu|P) - (1/2) sum (Z^T Z) dV).
void FitWork::add_gradient(const Channel& channel) {
  const int rank = channel.density_rank;
  const std::int64_t of_slice = std::max(functions_ * slice_, (functions_ + rank) * exchange_.memory.gradient_width);
  for (const Block& block : blocks_of(channel, exchange_.memory.work / (std::int64_t{rank} * aux_ + of_slice))) {
    fit_orbital_pairs(block, rank, 1);
    for (const AuxSlice& slice : exchange_.slices) add_slice_gradient(block, rank, slice);
  }
}

/// Turns Z into the multipoles of the slice's auxiliary primitives, and those into what each auxiliary function and
/// each pair of functions sees.
void FitWork::add_slice_gradient(const Block& block, int rank, const AuxSlice& slice) {
  const int width = slice.width;
  const std::int64_t pairs = std::int64_t{block.count} * rank;
  double* multipoles = slice_buffer(block, rank, 0).data;
  FitSet shells = system_.fit;
  shells.shells += slice.first_shell;
  shells.shell_count = slice.last_shell - slice.first_shell;
  queue_.enter(Stage::kExchangeGradient);
  kernels_.spread({shells, exchange_.work, aux_, multipoles - slice.first_monomial, width, pairs});
  kernels_.multiply({.out = {exchange_.scratch, width},
                     .a = {exchange_.work, aux_, 0, true},
                     .b = {multipoles, width},
                     .rows = aux_,
                     .columns = width,
                     .depth = pairs,
                     .scale = scale_});
  add_interaction_gradient(exchange_.function_gaussians, exchange_.function_rows, slice);

  const Values half = {multipoles + pairs * width, width, functions_ * width};
  kernels_.multiply({.out = half,
                     .a = {block.columns.data, block.columns.stride()},
                     .b = {multipoles, width, std::int64_t{rank} * width},
                     .rows = functions_,
                     .columns = width,
                     .depth = rank,
                     .scale = scale_,
                     .batch = block.count});
  kernels_.pair_transform(
      {fit_.pattern, block, half.as_input(), {exchange_.scratch, width}, width, block.count == rank});
  queue_.enter(Stage::kThreeCentreGradient);
  add_interaction_gradient(exchange_.elements, exchange_.element_rows, slice);
  bound_queue();
}

/// Each Hermite Gaussian sees its row of the scratch buffer as the slice's multipoles.
void FitWork::add_interaction_gradient(const HermiteSet& gaussians, const int* rows, const AuxSlice& slice) {
  AuxSet aux = system_.fit.aux;
  aux.multipoles = exchange_.scratch;
  for (int& bound : aux.group_ranges) bound = std::clamp(bound, slice.first_group, slice.last_group);
  for (const CoulombOperator& part : fit_.metric.operators) {
    kernels_.add_interaction_gradient({.gaussians = gaussians,
                                       .aux = aux,
                                       .gradient = system_.gradient,
                                       .interaction = part,
                                       .rows = rows,
                                       .row_stride = slice.width,
                                       .first_monomial = slice.first_monomial,
                                       .first_float_order = system_.first_float_order});
  }
}

}  // namespace assay::dft
