#include "dft/terms/exchange/fit_work.hpp"

#include <algorithm>

#include "dft/scf/transform.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

constexpr std::int64_t kElementBytes = sizeof(double);

}  // namespace

OrbitalBlock orbitals_of(const Channel& channel) {
  return {channel.orbitals(), channel.scratch[3], 0, channel.density_rank};
}

void factor_densities(DeviceQueue& queue, Systems systems) {
  std::vector<DensityFactor> factors;
  std::vector<Combination> transposes;
  for (const System* system : systems) {
    for (const Channel& channel : system->channels) {
      const OrbitalBlock orbitals = orbitals_of(channel);
      factors.push_back({channel.density, orbitals.rows, orbitals.columns.data, orbitals.count});
      transposes.push_back(transposed(orbitals.columns, orbitals.rows));
    }
  }
  queue.exchange().factor(factors);
  queue.matrices().combine(transposes);
}

FitWork::FitWork(DeviceQueue& queue, const System& system, const Exchange& exchange, const ExchangeFit& fit)
    : queue_(queue),
      kernels_(queue.exchange()),
      system_(system),
      exchange_(exchange),
      fit_(fit),
      functions_(system.functions),
      aux_(fit.metric.factor.stride()),
      kept_(Matrix{nullptr, fit.metric.rank}.stride()),
      columns_(fit.factor_applied ? kept_ : aux_),
      slice_(exchange.memory.slice_width),
      scale_(-fit.fraction / system.electrons_per_orbital()) {}

std::vector<OrbitalBlock> FitWork::blocks_of(const Channel& channel, std::int64_t most_orbitals) {
  constexpr int kUnit = ExchangeMemory::kBlockUnit;
  const Block all = orbitals_of(channel);
  std::vector<Block> blocks;
  if (all.count == 0) return blocks;
  const std::int64_t most = most_orbitals / kUnit;
  const int units = (all.count + kUnit - 1) / kUnit;
  const auto count = static_cast<int>((units + most - 1) / most);
  for (int n = 0; n < count; ++n) {
    const int first = units * n / count * kUnit;
    blocks.push_back({all.rows, all.columns, first, std::min(units * (n + 1) / count * kUnit, all.count) - first});
  }
  return blocks;
}

Strided<double> FitWork::slice_buffer(const Block& block, int rank, int index) const {
  return {exchange_.work + block.count * (std::int64_t{rank} * aux_ + index * functions_ * slice_), slice_,
          functions_ * slice_};
}

// A large molecule's build may take minutes. The watchdog sees progress, and a signal ends the process, only when the
// queued work has run.
void FitWork::bound_queue() {
  constexpr std::int64_t kLongWork = std::int64_t{1} << 23;
  if (functions_ * aux_ > kLongWork) queue_.stream().synchronize();
}

void FitWork::compute_integrals(int first, int width, double* out) {
  queue_.enter(Stage::kThreeCentre);
  queue_.stream().zero(out, fit_.pattern.rows * width * kElementBytes);
  for (const CoulombOperator& part : fit_.metric.operators) {
    kernels_.add_three_centre({.pairs = system_.pairs,
                               .pattern = fit_.pattern,
                               .functions = fit_.functions,
                               .interaction = part,
                               .first = first,
                               .last = std::min(first + width, fit_.metric.factor.size),
                               .out = out,
                               .stride = width});
  }
}

/// out = in U, with the columns that U keeps.
GeneralProduct FitWork::times_factor(const double* in, double* out, std::int64_t rows) const {
  return {.out = {out, kept_},
          .a = {in, aux_},
          .b = {fit_.metric.factor.data, aux_},
          .rows = rows,
          .columns = kept_,
          .depth = aux_,
          .triangular = fit_.metric.triangular};
}

void FitWork::apply_factor(const double* in, double* out, std::int64_t rows) {
  queue_.enter(Stage::kExchangeFit);
  kernels_.multiply(times_factor(in, out, rows));
}

/// out = in U^T.
void FitWork::apply_transposed_factor(const double* in, int in_stride, double* out, std::int64_t rows) {
  kernels_.multiply({.out = {out, aux_},
                     .a = {in, in_stride},
                     .b = {fit_.metric.factor.data, aux_, 0, true},
                     .rows = rows,
                     .columns = aux_,
                     .depth = kept_,
                     .triangular = fit_.metric.triangular});
}

// The integrals begin one block of rows after the tensor does, so that each block times U replaces the block before it.
// Their last block runs past the tensor, into the next one or the scratch buffer.
void FitWork::store_tensor() {
  if (fit_.stored_columns == 0) return;
  const std::int64_t rows = fit_.pattern.rows;
  const std::int64_t step = fit_.factor_applied ? std::min(rows, exchange_.memory.scratch / aux_) : 0;
  double* integrals = fit_.tensor + step * aux_;
  compute_integrals(0, fit_.stored_columns, integrals);
  bound_queue();
  if (!fit_.factor_applied) return;
  queue_.enter(Stage::kExchangeFit);
  RoundedExchangeKernels* rounding = fit_.rounded_tensor == nullptr ? nullptr : queue_.rounded_exchange();
  for (std::int64_t first = 0; first < rows; first += step) {
    const GeneralProduct product =
        times_factor(integrals + first * aux_, fit_.tensor + first * kept_, std::min(step, rows - first));
    if (rounding == nullptr) {
      kernels_.multiply(product);
    } else {
      rounding->multiply(product, fit_.rounded_tensor + first * fit_.coarse_columns, fit_.coarse_columns);
    }
  }
}

/// The columns are all stored, or they are one slice.
Strided<const double> FitWork::tensor_columns(int first, int width) {
  if (first < fit_.stored_columns) return {fit_.tensor + first, fit_.factor_applied ? kept_ : fit_.stored_columns};
  compute_integrals(first, width, exchange_.scratch);
  return {exchange_.scratch, width};
}

void FitWork::transform(const Block& block, const Strided<const double>& tensor, int width, const Values& out) {
  queue_.enter(Stage::kExchangeTransform);
  kernels_.half_transform({fit_.pattern, block, tensor, out, width});
  bound_queue();
}

void FitWork::fit_orbital_pairs(const Block& block, int rank, int buffers) {
  for (int first = 0; first < columns_; first += slice_) {
    const int width = std::min(slice_, columns_ - first);
    const Values y = slice_buffer(block, rank, std::min(first / slice_, buffers - 1));
    transform(block, tensor_columns(first, width), width, y);
    queue_.enter(Stage::kExchangeOccupied);
    kernels_.multiply({.out = {exchange_.work + first, aux_, std::int64_t{rank} * aux_},
                       .a = {block.rows.data, block.rows.stride()},
                       .b = y.as_input(),
                       .rows = rank,
                       .columns = width,
                       .depth = functions_,
                       .batch = block.count});
  }
  queue_.enter(Stage::kExchangeFit);
  const std::int64_t pairs = std::int64_t{block.count} * rank;
  const std::int64_t step = exchange_.memory.scratch / aux_;
  for (std::int64_t first = 0; first < pairs; first += step) {
    const std::int64_t rows = std::min(step, pairs - first);
    double* z = exchange_.work + first * aux_;
    if (fit_.factor_applied) {
      queue_.stream().copy(exchange_.scratch, z, rows * aux_ * kElementBytes);
    } else {
      apply_factor(z, exchange_.scratch, rows);
    }
    apply_transposed_factor(exchange_.scratch, fit_.factor_applied ? aux_ : kept_, z, rows);
    bound_queue();
  }
}

// The slices of Y that have no buffer of their own are computed a second time.
void FitWork::add_occupied_columns(const Channel& channel, const Matrix& out) {
  const int rank = channel.density_rank;
  const std::int64_t of_z = std::int64_t{rank} * aux_;
  const int last = (columns_ - 1) / slice_;
  for (const Block& block : blocks_of(channel, exchange_.memory.work / (of_z + functions_ * slice_))) {
    const auto buffers = static_cast<int>(
        std::min<std::int64_t>(last + 1, (exchange_.memory.work / block.count - of_z) / (functions_ * slice_)));
    fit_orbital_pairs(block, rank, buffers);
    for (int slice = last; slice >= 0; --slice) {
      const int first = slice * slice_;
      const int width = std::min(slice_, columns_ - first);
      const Values y = slice_buffer(block, rank, std::min(slice, buffers - 1));
      if (slice != last && slice >= buffers - 1) transform(block, tensor_columns(first, width), width, y);
      queue_.enter(Stage::kExchangeOccupied);
      kernels_.add_gram({.a = y.as_input(),
                         .b = {exchange_.work + first, aux_, of_z},
                         .batch = block.count,
                         .length = width,
                         .scale = scale_,
                         .out = out,
                         .columns = rank});
    }
  }
}

}  // namespace assay::dft
