#include "dft/terms/core_potentials.hpp"

#include <algorithm>
#include <iterator>
#include <vector>

#include "device/dft_core_potential.hpp"
#include "dft/terms/core_quadrature.hpp"
#include "dft/terms/term.hpp"
#include "kernels/math/elementary.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

static_assert(chem::CorePotential::kMaxL == kMaxProjectorL);

/// Gaussians of exponents a and b, R apart, overlap as exp(-R^2 / (1 / a + 1 / b)).
bool within_reach(double a, double b, const Point& apart) {
  constexpr double kNegligibleDecay = 36;
  return dot(apart, apart) < kNegligibleDecay * (1 / a + 1 / b);
}

template <typename Task>
std::vector<Task> with_sites(std::span<const Task> tasks) {
  std::vector<Task> kept;
  std::ranges::copy_if(tasks, std::back_inserter(kept), [](const Task& task) { return task.sites.site_count > 0; });
  return kept;
}

class CorePotentialTerm final : public EnergyTerm {
 public:
  explicit CorePotentialTerm(const TermContext& given)
      : EnergyTerm(given), potentials_(given.device, given.queue.stream(), given.tables.basis()) {}

  std::any place(const MoleculePlan& plan, const System& system, std::int64_t /*spare_bytes*/,
                 Layout& layout) override {
    return potentials_.place(plan.molecule.numbers, plan.nuclei, system.pairs.shells, layout);
  }

  /// Their energy is thus a part of the core Hamiltonian's.
  void add_to_core(Systems systems) override {
    potentials_.add_matrices(tasks_of(
        systems, [&](const System& system) { return CoreMatrix{state<CoreSites>(system), system.half_core()}; }));
  }

  void add_gradient(GradientRequests requests) override {
    std::vector<CoreGradient> tasks;
    for (const auto& [system, weighted] : requests)
      tasks.push_back({state<CoreSites>(*system), system->density, system->gradient});
    queue().enter(Stage::kIntegralGradient);
    potentials_.add_gradients(tasks);
  }

 private:
  CorePotentials potentials_;
};

}  // namespace

std::unique_ptr<EnergyTerm> make_core_potential_term(const TermContext& context) {
  return std::make_unique<CorePotentialTerm>(context);
}

CoreSites CorePotentials::place(std::span<const int> numbers, std::span<const Point> nuclei, const Shell* device_shells,
                                Layout& layout) {
  std::vector<CoreSite> sites;
  std::vector<std::int64_t> offsets;
  std::int64_t table_size = 0;
  int most_points = 0;
  for (std::size_t site = 0; site < numbers.size(); ++site) {
    if (basis_.core_potential(numbers[site]) == nullptr) continue;
    const OnDevice& potential = on_device(numbers[site]);
    sites.push_back({nuclei[site], potential.view, static_cast<int>(site)});
    most_points = std::max(most_points, potential.view.points);
    for (std::size_t atom = 0; atom < numbers.size(); ++atom) {
      for (const chem::Shell& shell : basis_.shells(numbers[atom])) {
        const bool near =
            within_reach(shell.exponents.back(), potential.least_exponent, difference(nuclei[atom], nuclei[site]));
        offsets.push_back(near ? table_size : CoreSites::kOutOfReach);
        if (near) table_size += potential.view.table_size(shell.l, potential.view.projectors);
      }
    }
  }
  if (sites.empty()) return {};
  return {.sites = layout.table(sites),
          .shells = device_shells,
          .table_offsets = layout.table(offsets),
          .tables = layout.array<double>(table_size),
          .site_count = static_cast<int>(sites.size()),
          .shell_count = static_cast<int>(offsets.size() / sites.size()),
          .most_points = most_points};
}

void CorePotentials::add_matrices(std::span<const CoreMatrix> tasks) {
  if (const auto kept = with_sites(tasks); !kept.empty()) backend().add_matrices(kept);
}

void CorePotentials::add_gradients(std::span<const CoreGradient> tasks) {
  if (const auto kept = with_sites(tasks); !kept.empty()) backend().add_gradients(kept);
}

const CorePotentials::OnDevice& CorePotentials::on_device(int z) {
  if (const auto known = elements_.find(z); known != elements_.end()) return known->second;
  const chem::CorePotential& potential = *basis_.core_potential(z);
  const CoreQuadrature quadrature(potential);
  OnDevice copy;
  copy.local = device::to_device(device_, stream_, quadrature.local);
  copy.radii = device::to_device(device_, stream_, quadrature.radii);
  copy.weights = device::to_device(device_, stream_, quadrature.weights);
  copy.view = {.local = copy.local.data(),
               .radii = copy.radii.data(),
               .weights = copy.weights.data(),
               .local_count = static_cast<int>(copy.local.size()),
               .points = static_cast<int>(copy.radii.size()),
               .projectors = static_cast<int>(potential.projected.size())};
  copy.least_exponent = quadrature.least_exponent;
  return elements_[z] = std::move(copy);
}

CorePotentialKernels& CorePotentials::backend() {
  if (!kernels_) kernels_ = device::make_core_potential_kernels(device_, stream_);
  return *kernels_;
}

}  // namespace assay::dft
