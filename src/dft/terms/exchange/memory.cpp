#include "dft/terms/exchange/memory.hpp"

#include <algorithm>

#include "base/round_up.hpp"
#include "dft/terms/term.hpp"

namespace assay::dft {
namespace {

constexpr int kNarrowestSlice = Matrix::kPadding;
constexpr int kWidestSlice = 256;

/// The sizes that follow from a choice of widths, in values.
class ExchangeSizes {
 public:
  explicit ExchangeSizes(const MoleculePlan& plan)
      : functions_(plan.functions),
        aux_(plan.fits.full.padded_functions()),
        occupied_(plan.occupied.front()),
        largest_rank_(std::max(plan.occupied.front(), plan.guess_rank)),
        rows_(plan.patterns.full.rows) {
    int last = plan.fits.full.aux.monomials;
    for (auto group = plan.fits.full.aux.groups.rbegin(); last > 0; last = (group++)->first_monomial)
      widest_group_ = std::max(widest_group_, Matrix{nullptr, last - group->first_monomial}.stride());
  }

  /// With the smallest blocks of orbitals, and nothing stored.
  [[nodiscard]] ExchangeMemory least(int slice_width, int gradient_width) const {
    ExchangeMemory memory = {.slice_width = slice_width, .gradient_width = std::max(gradient_width, widest_group_)};
    const std::int64_t widest = memory.gradient_width;
    memory.work = ExchangeMemory::kBlockUnit * per_orbital(memory, largest_rank_);
    memory.scratch =
        std::max({rows_ * widest, aux_ * widest, functions_ * aux_, occupied_ * round_up(occupied_, Matrix::kPadding)});
    return memory;
  }

  /// The work buffer that takes all occupied orbitals at once.
  [[nodiscard]] std::int64_t ample_work(const ExchangeMemory& memory) const {
    return std::max(memory.work, round_up(occupied_, ExchangeMemory::kBlockUnit) * per_orbital(memory, occupied_));
  }

 private:
  /// (ij|P), and either (i nu|P) or one slice of the gradient's weights.
  [[nodiscard]] std::int64_t per_orbital(const ExchangeMemory& memory, std::int64_t rank) const {
    return rank * aux_ +
           std::max(functions_ * round_up(aux_, memory.slice_width), (functions_ + rank) * memory.gradient_width);
  }

  std::int64_t functions_;
  std::int64_t aux_;
  std::int64_t occupied_;
  std::int64_t largest_rank_;
  std::int64_t rows_;
  int widest_group_ = 0;
};

ExchangeMemory with_fitted_tensors(const MoleculePlan& plan) {
  const ExchangeSizes sizes(plan);
  const int aux = plan.fits.full.padded_functions();
  const std::int64_t for_few_slices = round_up(1 + (std::int64_t{1} << 25) / plan.patterns.full.rows, 128);
  const std::int64_t monomials = round_up(plan.fits.full.aux.monomials, Matrix::kPadding);
  ExchangeMemory memory = sizes.least(aux, static_cast<int>(std::min(monomials, for_few_slices)));
  memory.work = sizes.ample_work(memory);
  memory.stored_columns.fill(aux);
  return memory;
}

/// In the order of their worth: wide slices, the coarse tensor, large blocks of orbitals, and stored integrals.
ExchangeMemory with_coarse_fit(const MoleculePlan& plan, std::size_t fits, std::int64_t spare) {
  const ExchangeSizes sizes(plan);
  const auto total = [&](int width) { return sizes.least(width, width).work + sizes.least(width, width).scratch; };
  int width = kWidestSlice;
  while (total(width) - total(kNarrowestSlice) > spare / 6 && width > kNarrowestSlice) width /= 2;
  spare -= std::max<std::int64_t>(0, total(width) - total(kNarrowestSlice));
  ExchangeMemory memory = sizes.least(width, width);
  memory.has_coarse_fit = true;

  const auto store = [&](Level level) {
    const std::int64_t rows = plan.patterns[level].rows;
    const int all = plan.fits[level].padded_functions();
    const std::int64_t columns = spare / rows >= all ? all : spare / rows / width * width;
    spare -= rows * columns;
    return static_cast<int>(columns);
  };
  const bool whole = plan.patterns.coarse.rows * plan.fits.coarse.padded_functions() <= spare / 4 * 3;
  if (whole) memory.stored_coarse_columns = store(Level::kCoarse);
  const std::int64_t more_work = std::min(spare, sizes.ample_work(memory) - memory.work);
  memory.work += more_work;
  spare -= more_work;
  if (!whole) memory.stored_coarse_columns = store(Level::kCoarse);
  for (std::size_t n = 0; n < fits; ++n) memory.stored_columns.at(n) = store(Level::kFull);
  return memory;
}

}  // namespace

ExchangeMemory choose_exchange_memory(const MoleculePlan& plan, std::size_t fits, std::int64_t spare_bytes) {
  if (spare_bytes == EnergyTerm::kUnlimited && !plan.large_hybrid) return with_fitted_tensors(plan);
  constexpr std::int64_t kForAlignment = 8 * Arena::kAlignment;
  return with_coarse_fit(plan, fits,
                         std::max<std::int64_t>(0, spare_bytes - kForAlignment) / std::int64_t{sizeof(double)});
}

}  // namespace assay::dft
