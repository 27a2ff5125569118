// Populations and bond orders by basis functions. With M one spin's D S (Mulliken, Mayer) or S^(1/2) D S^(1/2)
// (Loewdin, Wiberg), an atom has the sum of its M_mm, and two atoms the bond order 2 sum M_mn M_nm over both spins.
#include <cmath>

#include "dft/properties/analysis.hpp"
#include "dft/scf/lockstep.hpp"
#include "dft/scf/transform.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;
using chem::Property;

struct OrbitalPopulations final : Analysis {
  OrbitalPopulations(const AnalysisContext& context, bool loewdin)
      : Analysis(context.system), wanted(context.wanted), is_loewdin(loewdin) {
    while (sums.size() < system->channels.size())
      sums.emplace_back(context.layout, std::int64_t{system->atom_count} * (system->atom_count + 1));
  }

  void report(chem::MoleculeResult& result) const override {
    const std::size_t atoms = system->atom_count;
    const std::vector<double>& alpha = sums.front().values;
    const std::vector<double>& beta = sums.back().values;
    std::vector<double> charges(atoms);
    std::vector<double> spins(atoms);
    std::vector<double> orders(atoms * atoms);
    for (std::size_t a = 0; a < atoms; ++a) {
      charges[a] = system->nuclear_charges[a] - alpha[a] - beta[a];
      spins[a] = alpha[a] - beta[a];
      for (std::size_t b = 0, n = atoms * (a + 1); b < a; ++b, ++n)
        orders[a * atoms + b] = orders[b * atoms + a] = 2 * (alpha[n] + beta[n]);
    }
    if (wanted.contains(Property::kBondOrders))
      result.series[is_loewdin ? chem::Series::kWibergBondOrders : chem::Series::kMayerBondOrders] = orders;
    if (is_loewdin && !wanted.contains(Property::kLoewdin)) return;
    if (is_loewdin) result.loewdin_charges = charges;
    if (wanted.contains(Property::kSpins)) (is_loewdin ? result.loewdin_spins : result.mulliken_spins) = spins;
  }

  chem::PropertySet wanted;
  bool is_loewdin;
  std::vector<Readout> sums;  ///< By channel: the traces, and then the products.
};

const Matrix& population_matrix(const Channel& channel) { return channel.scratch[3]; }

void sum_by_atoms(DeviceQueue& queue, std::span<const Analysed> molecules) {
  const std::vector<OrbitalPopulations*> all = analyses_as<OrbitalPopulations>(molecules);
  std::vector<BlockSums> tasks;
  for (const OrbitalPopulations* own : all) {
    const System& system = *own->system;
    for (std::size_t n = 0; n < own->sums.size(); ++n) {
      double* out = own->sums[n].on_device;
      tasks.push_back({population_matrix(system.channels[n]), system.atom_densities, system.atom_count, out,
                       out + system.atom_count});
    }
  }
  queue.populations().sum_blocks(tasks);
  for (OrbitalPopulations* own : all) {
    for (Readout& sums : own->sums) sums.download(queue);
  }
}

/// S^(1/2) X is the orthogonal factor of S X, whose singular values lie between 1e-3 and the root of the size. Scaled
/// Newton-Schulz steps (Chen and Chow, 2014) take them to 1 with products alone. Each also transposes the matrix.
const Matrix& rotation_to_loewdin(Lockstep& work, const System& system) {
  const auto& [factor, polynomial, mirrored, unused] = system.channels.front().scratch;
  const double scale = 1 / std::sqrt(system.functions);
  work.multiply(factor, system.overlap, system.orthonormal_transposed, Symmetry::kNone, scale);
  double least = 0.9e-3 * scale;
  for (int step = 0; least < 1 - 1e-12 || step % 2 == 1; ++step) {
    const double stretch = std::sqrt(3 / (1 + least + least * least));
    const double cubic = -0.5 * stretch * stretch * stretch;
    work.multiply(polynomial, factor, factor, Symmetry::kSymmetric);
    work.combine_at_once(std::array{Combination{.out = polynomial,
                                                .terms = {Term{polynomial.data, cubic}},
                                                .shift = 1.5 * stretch,
                                                .shifted = system.functions},
                                    transposed(mirrored, factor)});
    work.multiply(factor, mirrored, polynomial);
    least *= 1.5 * stretch + cubic * least * least;
  }
  return factor;
}

}  // namespace

std::unique_ptr<Analysis> place_mulliken(const AnalysisContext& context) {
  const bool wanted = context.wanted.contains(Property::kSpins) || context.wanted.contains(Property::kBondOrders);
  return wanted ? std::make_unique<OrbitalPopulations>(context, false) : nullptr;
}

std::unique_ptr<Analysis> place_loewdin(const AnalysisContext& context) {
  const bool wanted = context.wanted.contains(Property::kLoewdin) || context.wanted.contains(Property::kBondOrders);
  return wanted ? std::make_unique<OrbitalPopulations>(context, true) : nullptr;
}

void queue_mulliken(DeviceQueue& queue, std::span<const Analysed> molecules) {
  std::vector<Product> products;
  for (const Analysed& molecule : molecules) {
    const System& system = *molecule.analysis->system;
    for (const Channel& channel : system.channels)
      products.push_back(
          {population_matrix(channel), channel.density.data, system.overlap.data, 1 / system.electrons_per_orbital()});
  }
  queue.matrices().multiply(products);
  sum_by_atoms(queue, molecules);
}

void queue_loewdin(DeviceQueue& queue, std::span<const Analysed> molecules) {
  Lockstep work;
  for (const auto& [analysis, iterate] : molecules) {
    const System& system = *analysis->system;
    work.begin_sequence();
    const Matrix& rotation = rotation_to_loewdin(work, system);
    for (std::size_t n = 0; n < system.channels.size(); ++n) {
      const Channel& channel = system.channels[n];
      work.transform(population_matrix(channel), rotation, iterate->projector[n], channel.scratch[1]);
    }
  }
  work.launch(queue);
  sum_by_atoms(queue, molecules);
}

}  // namespace assay::dft
