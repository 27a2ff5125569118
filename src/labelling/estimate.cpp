#include "labelling/estimate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "chem/functional.hpp"
#include "chem/overlap.hpp"
#include "chem/validation.hpp"
#include "dataset/input.hpp"
#include "dft/sizer.hpp"
#include "kernels/api/activity.hpp"
#include "kernels/api/error.hpp"
#include "labelling/settings.hpp"

namespace assay::labelling {
namespace {

struct MoleculeSize {
  double atoms;
  double functions;
  double aux_functions;
  double occupied;
  bool unrestricted;
  bool has_lanthanide;  ///< An open f shell takes many second-order steps.
};

/// On kMeasuredCard, fitted to the times in docs/performance.md and docs/states.md.
double seconds_for(const MoleculeSize& size, const chem::Functional& functional, const dft::Method& method) {
  const double n = size.functions;
  const double semilocal = (4.8e-6 * n) + (3.4e-8 * n * n) + (6e-11 * n * n * n);
  const double grid_points = std::pow(1.65, method.grid_level - 3) * (method.grid_prune ? 1 : 1.5);
  const double on_grid = 0.6 * grid_points * (functional.needs_tau ? 1.5 : 1);
  const double on_host = functional.runs_on_device ? 0 : 0.0075 * size.atoms * grid_points;
  const int fits =
      (functional.exact_short_range != 0 ? 1 : 0) + (functional.exact_long_range != 0 && functional.omega != 0 ? 1 : 0);
  const double exchange = 0.031 * std::pow(size.aux_functions * n * n * size.occupied / 1.08e10, 0.78);
  const double vv10 = functional.vv10 ? 0.06 * std::pow(size.atoms / 21, 1.9) : 0;
  const double open_shell = (method.stability == dft::Stability::kNone ? 3.3 : 5) * (size.has_lanthanide ? 12 : 1);
  return ((semilocal * (0.4 + on_grid)) + (fits * exchange) + vv10 + on_host) * (size.unrestricted ? open_shell : 1);
}

/// Half of the time goes with the rate in FP64, and half with the memory's bandwidth if that is lower.
double slowness_of(const device::Specification& card) {
  const device::Specification& measured = *device::find_specification(kMeasuredCard);
  return ((measured.fp64 / card.fp64) + std::max(measured.memory_gbs / card.memory_gbs, 1.0)) / 2;
}

void widen(SizeRange& range, std::int64_t value) {
  range = {range.sum == 0 ? value : std::min(range.least, value), std::max(range.most, value), range.sum + value};
}

dataset::RunInput input_with_earlier_run(const dataset::StoreOptions& store) {
  dataset::RunInput input = dataset::input_of(store);
  const auto earlier = store.append ? dataset::settings_of(store.output) : std::nullopt;
  if (!earlier) return input;
  if (const auto difference = dataset::method_difference(*earlier, store.method))
    throw InputError(fmt::format("{} holds a run with {}", store.output.string(), *difference));
  input.earlier = store.output;
  return input;
}

class Estimator {
 public:
  Estimator(const dft::Method& method, const dft::Outputs& outputs)
      : method_(method),
        outputs_(outputs),
        functional_(chem::find_functional(method.xc)),
        basis_(dft::orbital_basis(method)),
        aux_basis_(chem::BasisSet::load(method.aux_basis)),
        sizer_(method) {}

  void add(const dataset::Entry& entry, bool done) {
    const std::int64_t index = found_.molecules++;
    const chem::Molecule molecule = entry.molecule();
    found_.assumed.add(entry);
    if (done) {
      ++found_.done;
    } else if (const auto why = sizer_.why_unsupported(molecule)) {
      if (std::cmp_less(found_.unsupported++, dataset::Summary::kFailuresKept))
        found_.first_unsupported.push_back(
            {index, entry.name, entry.source, chem::Status::kInvalid, with_option_names(*why)});
    } else {
      add_work(entry.name, molecule);
    }
  }

  Estimate finish(const device::Specification& card) {
    const double fixed_seconds = found_.unrestricted > 0 ? 1.2 : 0.35;  // The start, and the last open shell alone.
    constexpr std::int64_t kAmpleBytes = std::int64_t{1} << 50;
    for (const auto& [weight, named] : heaviest_) {
      const dft::Job job = {.molecule = named.second, .outputs = outputs_};
      if (const std::int64_t least = sizer_.bytes_for(job, 0); least > found_.least_memory_bytes)
        std::tie(found_.least_memory_bytes, found_.largest) = std::pair(least, named.first);
      found_.fastest_memory_bytes = std::max(found_.fastest_memory_bytes, sizer_.bytes_for(job, kAmpleBytes));
    }
    if (found_.to_evaluate() > 0)
      found_.gpu_seconds = fixed_seconds + (found_.gpu_seconds * method_.search * slowness_of(card));
    return found_;
  }

 private:
  void add_work(const std::string& name, const chem::Molecule& molecule) {
    constexpr std::size_t kSized = 4;
    const int functions = chem::function_count(basis_, molecule.numbers);
    const bool unrestricted = method_.unrestricted || molecule.multiplicity != 1;
    widen(found_.atoms, std::ssize(molecule.numbers));
    widen(found_.functions, functions);
    found_.unrestricted += unrestricted ? 1 : 0;
    for (const dataset::MatrixArray array : dataset::arrays_of(outputs_.matrices))
      found_.matrix_bytes += array.block_size({functions, unrestricted ? 2 : 1}) * std::int64_t{sizeof(double)};
    found_.gpu_seconds += seconds_for({static_cast<double>(molecule.numbers.size()), static_cast<double>(functions),
                                       static_cast<double>(chem::function_count(aux_basis_, molecule.numbers)),
                                       static_cast<double>(chem::electron_count(molecule, basis_)) / 2, unrestricted,
                                       std::ranges::any_of(molecule.numbers, [](int z) { return z >= 58 && z <= 70; })},
                                      functional_, method_);
    heaviest_.try_emplace(functions * (unrestricted ? 1.3 : 1), name, molecule);
    if (heaviest_.size() > kSized) heaviest_.erase(heaviest_.begin());
  }

  dft::Method method_;
  dft::Outputs outputs_;
  chem::Functional functional_;
  chem::BasisSet basis_;
  chem::BasisSet aux_basis_;
  dft::Sizer sizer_;
  std::map<double, std::pair<std::string, chem::Molecule>> heaviest_;  ///< Only these are laid out in memory.
  Estimate found_;
};

}  // namespace

Estimate estimate_run(const dataset::StoreOptions& store, const dft::Method& method, const dft::Outputs& outputs,
                      const device::Specification& card) {
  const dataset::RunInput input = input_with_earlier_run(store);
  const dataset::IndexRange own = dataset::own_molecules(input, store.shard);
  Estimator estimator(method, outputs);
  std::int64_t count = 0;
  input.read([&](const dataset::Entry& entry) {
    const chem::Status status = entry.result ? entry.result->status : chem::Status::kPending;
    const bool done = status == chem::Status::kConverged || (status != chem::Status::kPending && !store.retry_failed);
    if (const std::int64_t index = count++; index >= own.begin && index < own.end) estimator.add(entry, done);
    kernels::note_progress();
  });
  return estimator.finish(card);
}

}  // namespace assay::labelling
