#include <algorithm>

#include "kernels/api/dft.hpp"
#include "kernels/cpu/dft/items.hpp"
#include "kernels/cpu/dft/potentials.hpp"
#include "kernels/math/integral_items.hpp"

namespace assay::kernels::dft::on_cpu {
namespace {

using AnyOrder = UpTo<kMaxHermiteOrder>;
using AnyL = UpTo<kMaxAuxiliaryL>;

/// Longer than a GPU's bundles, whose moments must fit into registers: a run shares most of its work.
constexpr int kLongestRun = 16;

/// Of the first kLongestRun primitives.
template <typename Real>
void add_run_moments(const IntegralTables& tables, const Coulomb& task, int l, const AuxRun& run) {
  const HermiteSet& set = task.pairs.gaussians;
  const AuxSet& aux = task.fit.aux;
  const auto* density = reinterpret_cast<const Real*>(set.density);
  constexpr int kSlice = kIsFloat<Real> ? 32 : 1024;  // A long sum of floats would lose too many digits.
  for (int order = 0; order <= kMaxHermiteOrder; ++order) {
    const HermiteClass& members = set.classes[order];
    const int count = members.count_at(task.level);
    for (int first = 0; first < count; first += kSlice) {
      Real moments[kLongestRun][monomials_of_degree(kMaxAuxiliaryL)] = {};
      for (int n = first; n < std::min(count, first + kSlice); ++n) {
        add_moments(tables, AnyOrder{order}, AnyL{l}, set.gaussians[members.first + n], density + members.offset + n,
                    members.count, run, aux.primitives, moments);
      }
      double* out = aux.moments + run.first_monomial;
      for (int member = 0; member < std::min(run.count, kLongestRun); ++member) {
        const double strength = aux.primitives[run.first_primitive + member].strength;
        for (int monomial = 0; monomial < monomials_of_degree(l); ++monomial)
          *out++ += strength * moments[member][monomial];
      }
    }
  }
}

void add_all_moments(const IntegralTables& tables, const Coulomb& task) {
  const AuxSet& aux = task.fit.aux;
  parallel_for(aux.group_ranges.back(), 1, [&](std::int64_t group) {
    const auto l = static_cast<int>(std::ranges::upper_bound(aux.group_ranges, group) - aux.group_ranges.begin()) - 1;
    for (AuxRun rest = aux.groups[group]; rest.count > 0; rest.count -= kLongestRun) {
      with_real(task.in_floats, [&]<typename Real>(Real) { add_run_moments<Real>(tables, task, l, rest); });
      rest.first_primitive += kLongestRun;
      rest.first_monomial += kLongestRun * monomials_of_degree(l);
    }
  });
}

class CpuIntegralKernels final : public IntegralKernels {
 public:
  void one_electron(std::span<const OneElectron> tasks) override {
    for_each_item(tasks, ExpandPairs{tables_});
    for (const OneElectron& task : tasks) add_potentials({task.pairs.gaussians, task.nuclei, Level::kFull});
    for_each_item(tasks, ScatterAttraction{});
  }

  void metric(std::span<const Metric> tasks) override { for_each_item(tasks, MetricBlocks<kMaxAuxiliaryL>{tables_}); }
  void guess(std::span<const AtomicGuess> tasks) override { for_each_item(tasks, PlaceAtoms{}); }

  void project(std::span<const Coulomb> tasks) override {
    for_each_item(tasks, GatherDensity{});
    for (const Coulomb& task : tasks) add_all_moments(*tables_, task);
    for_each_item(tasks, CollectProjection{tables_});
  }

  void add_coulomb(std::span<const Coulomb> tasks) override {
    for_each_item(tasks, SpreadCoefficients{tables_, false});
    for (const Coulomb& task : tasks) add_potentials(task.with_fit());
    for_each_item(tasks, ScatterCoulomb{});
  }

  void add_gradient(std::span<const IntegralGradient> tasks) override {
    for (const IntegralGradient& task : tasks) {
      const Coulomb& coulomb = task.coulomb;
      for_each_item(std::span(&coulomb, 1), GatherDensity{});
      for_each_item(std::span(&coulomb, 1), SpreadCoefficients{tables_, true});
      add_potentials({coulomb.pairs.gaussians, coulomb.fit.aux, Level::kFull, task.gradient});
      add_potentials({coulomb.pairs.gaussians, task.nuclei, Level::kFull, task.gradient});
      add_potentials({coulomb.fit.gaussians, coulomb.fit.aux, Level::kFull, task.gradient});
    }
    for_each_item(tasks, PairGradients{tables_});
  }

  void add_first_moment(std::span<const FirstMoment> tasks) override { for_each_item(tasks, GaussianMoments{}); }

 private:
  const IntegralTables* tables_ = &integral_tables();
};

}  // namespace

std::unique_ptr<IntegralKernels> make_integral_kernels() { return std::make_unique<CpuIntegralKernels>(); }

}  // namespace assay::kernels::dft::on_cpu
