// The stages of each kind of Fock build of one molecule. Those of exact exchange stand beside their floors: the time
// that their arithmetic would take at an H100 SXM's data-sheet rates.
// Usage: bench_dft_exchange [INPUT [XC [BASIS [GIB]]]]. The first molecule of the input is taken.
#include <fmt/core.h>

#include <exception>
#include <map>
#include <span>
#include <string>

#include "benchmarks/h100.hpp"
#include "dataset/input.hpp"
#include "dft/slot.hpp"
#include "dft/terms/exchange/state.hpp"
#include "tests/dft/standalone.hpp"

namespace assay::dft {
namespace {

using Seconds = std::map<std::string, double>;

/// Adds up the floors of the steps in fit_work.hpp, each done once for all orbitals.
class Floors {
 public:
  Floors(const MoleculePlan& plan, const Channel& channel, const ExchangeFit& fit, Seconds& sums)
      : plan_(plan),
        fit_(fit),
        sums_(sums),
        n_(plan.functions),
        o_(channel.occupied),
        aux_(fit.metric.factor.size),
        kept_(fit.metric.rank),
        columns_(fit.factor_applied ? kept_ : aux_),
        rows_(static_cast<double>(fit.pattern.rows)) {}

  void matrix() {
    transform();
    if (!fit_.factor_applied) apply_factor(n_ * o_);
    add_product("exchange_matrix", n_ * n_ * o_ * kept_);
  }

  void occupied_columns() {
    orbital_pairs();
    add_product("exchange_occupied", 2 * n_ * o_ * o_ * columns_);
  }

  void gradient() {
    orbital_pairs();
    add_product("exchange_gradient", 2 * plan_.fits.full.aux.monomials * o_ * (o_ * aux_ + o_ * n_ + rows_));
    add_integrals("three_centre_gradient",
                  static_cast<double>(plan_.element_gaussians.count) * plan_.fits.full.gaussians.count);
  }

 private:
  void add_product(const char* stage, double flops) { sums_[stage] += flops / h100::kTensorFlops; }

  void add_integrals(const char* stage, double triples) {
    sums_[stage] +=
        triples * static_cast<double>(fit_.metric.operators.size()) * h100::kFlopsPerTriple / h100::kVectorFlops;
  }

  void transform() {
    for (const int pairs : fit_.pattern.pair_counts)
      add_integrals("three_centre", pairs * std::max(0.0, aux_ - fit_.stored_columns));
    add_product("exchange_transform", 4 * rows_ * o_ * columns_);
  }

  void apply_factor(double rows) {
    add_product("exchange_fit", rows * aux_ * (fit_.metric.triangular ? aux_ : 2 * kept_));
  }

  void orbital_pairs() {
    transform();
    add_product("exchange_occupied", 2 * n_ * o_ * o_ * columns_);
    apply_factor((fit_.factor_applied ? 1 : 2) * o_ * o_);
  }

  const MoleculePlan& plan_;
  const ExchangeFit& fit_;
  Seconds& sums_;
  double n_;
  double o_;
  double aux_;
  double kept_;
  double columns_;
  double rows_;
};

void print_stages(const char* title, const DeviceQueue& queue, Seconds& before, Seconds floors) {
  fmt::print("\n{:<24} {:>9} {:>9}\n", title, "ms", "floor");
  for (const auto& [name, seconds] : queue.stage_seconds()) {
    const double spent = seconds - std::exchange(before[name], seconds);
    if (spent < 5e-4 || name == "host") continue;
    fmt::print("  {:<22} {:9.1f} {:>9}\n", name, 1e3 * spent,
               floors[name] > 0 ? fmt::format("{:.1f}", 1e3 * floors[name]) : "-");
  }
}

// The time does not depend on the density, so the free atoms' stands in for it.
void measure(device::Device& device, const Method& method, const chem::Molecule& molecule, std::int64_t bytes) {
  Standalone empty(device, method, {});
  const MoleculePlan plan(molecule, empty.tables, true);
  SlotScalars unused{};
  const SlotSize size = size_slot(plan, {0, molecule}, empty.tables, empty.terms, &unused, bytes);
  Standalone prepared(device, method, {molecule}, size.spare.front());
  System& system = *prepared.systems.front();
  const auto& exchange = state_of<Exchange>(system);
  for (Channel& channel : system.channels) channel.density_rank = channel.occupied;
  fmt::print("{} atoms on {}: {} functions, {} auxiliary, {} occupied, {:.0f}% of the pairs, {:.1f} GiB\n",
             system.atom_count, device.name(), plan.functions, plan.fits.full.functions, plan.occupied.front(),
             200.0 * static_cast<double>(plan.patterns.full.rows) / plan.functions / (plan.functions + 1),
             static_cast<double>(size.measured.bytes()) / (1 << 30));

  const std::span<const ExchangeFit> exact = exchange.fits;
  const auto coarse = exchange.coarse_fit ? std::span(&*exchange.coarse_fit, 1) : exact;
  const auto floors = [&](std::span<const ExchangeFit> fits, void (Floors::*work)(), Seconds sums = {}) {
    for (const ExchangeFit& fit : fits) {
      for (const Channel& channel : system.channels) (Floors(plan, channel, fit, sums).*work)();
    }
    return sums;
  };
  Seconds before;
  const auto build = [&](const char* title, Level level, bool complete, const Seconds& least) {
    build_fock(prepared.queue, prepared.terms, std::array{FockRequest{&system, level, complete}});
    prepared.queue.finish();
    print_stages(title, prepared.queue, before, least);
  };
  print_stages("Set-up", prepared.queue, before, {});
  build("Coarse build", Level::kCoarse, true, floors(coarse, &Floors::matrix));
  if (exchange.coarse_fit)
    build("Incomplete build", Level::kFull, false,
          floors(exact, &Floors::occupied_columns, floors(coarse, &Floors::matrix)));
  build("Complete build", Level::kFull, true, floors(exact, &Floors::matrix));
  add_gradient(prepared.terms, std::array{GradientRequest{&system, system.core}});
  prepared.queue.finish();
  print_stages("Gradient", prepared.queue, before, floors(exact, &Floors::gradient));
}

}  // namespace
}  // namespace assay::dft

int main(int argc, char** argv) {
  using namespace assay;
  try {
    if (const device::CudaSupport cuda = device::probe_cuda(); cuda.devices == 0) {
      fmt::print("Exchange benchmark skipped: {}\n", cuda.why_none);
      return 0;
    }
    dft::Method method;
    method.xc = argc > 2 ? argv[2] : "wb97m-v";
    method.basis = argc > 3 ? argv[3] : "def2-tzvpd";
    dataset::ReadOptions options;
    options.limit = 1;
    const std::unique_ptr<device::Device> device = device::open_cuda(0);
    const std::int64_t bytes = argc > 4 ? std::stoll(argv[4]) << 30 : device->memory_share() / 8 * 7;
    dataset::read_inputs({argc > 1 ? argv[1] : "inputs/aspirin.xyz"}, options,
                         [&](const dataset::Entry& entry) { dft::measure(*device, method, entry.molecule(), bytes); });
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 3;
  }
}
