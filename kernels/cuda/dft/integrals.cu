#include "kernels/cuda/dft/coulomb.cuh"
#include "kernels/math/integral_items.hpp"

namespace assay::kernels::dft::on_cuda {
namespace {

std::vector<Interaction> with_fit(std::span<const Coulomb> tasks) {
  std::vector<Interaction> interactions;
  interactions.reserve(tasks.size());
  for (const Coulomb& task : tasks) interactions.push_back(task.with_fit());
  return interactions;
}

class CudaIntegralKernels final : public IntegralKernels {
 public:
  CudaIntegralKernels(std::shared_ptr<Launcher> launcher, std::shared_ptr<const IntegralTables> tables)
      : launcher_(std::move(launcher)), tables_(std::move(tables)) {}

  void one_electron(std::span<const OneElectron> tasks) override {
    std::vector<Interaction> attractions;
    for (const OneElectron& task : tasks) attractions.push_back({task.pairs.gaussians, task.nuclei, Level::kFull});
    for_each_item(*launcher_, tasks, ExpandPairs{tables_.get()});
    add_potentials_on<double>(*launcher_, tables_.get(), attractions);
    for_each_item(*launcher_, tasks, ScatterAttraction{});
  }

  // The driver reserves local memory for the deepest kernel that has run, so h and i functions have their own.
  void metric(std::span<const Metric> tasks) override {
    constexpr int kUsualL = 4;
    std::vector<Metric> usual;
    std::vector<Metric> deep;
    for (const Metric& task : tasks) {
      const AuxSet::Ranges& ranges = task.fit.aux.group_ranges;
      (ranges[kUsualL + 1] == ranges.back() ? usual : deep).push_back(task);
    }
    for_each_item(*launcher_, std::span<const Metric>(usual), MetricBlocks<kUsualL>{tables_.get()});
    for_each_item(*launcher_, std::span<const Metric>(deep), MetricBlocks<kMaxAuxiliaryL>{tables_.get()});
  }

  void guess(std::span<const AtomicGuess> tasks) override { for_each_item(*launcher_, tasks, PlaceAtoms{}); }

  void project(std::span<const Coulomb> tasks) override {
    for_each_item(*launcher_, tasks, GatherDensity{});
    const std::vector<Interaction> interactions = with_fit(tasks);
    add_moments_on<double>(*launcher_, tables_.get(), interactions);
    add_moments_on<float>(*launcher_, tables_.get(), interactions);
    for_each_item(*launcher_, tasks, CollectProjection{tables_.get()});
  }

  void add_coulomb(std::span<const Coulomb> tasks) override {
    for_each_item(*launcher_, tasks, SpreadCoefficients{tables_.get(), false});
    const std::vector<Interaction> interactions = with_fit(tasks);
    add_potentials_on<double>(*launcher_, tables_.get(), interactions);
    add_potentials_on<float>(*launcher_, tables_.get(), interactions);
    for_each_item(*launcher_, tasks, ScatterCoulomb{});
  }

  void add_gradient(std::span<const IntegralGradient> tasks) override {
    std::vector<Coulomb> coulombs;
    std::vector<Interaction> of_fit;
    std::vector<Interaction> of_nuclei;
    for (const IntegralGradient& task : tasks) {
      const Coulomb& coulomb = coulombs.emplace_back(task.coulomb);
      for (const HermiteSet& gaussians : {coulomb.pairs.gaussians, coulomb.fit.gaussians}) {
        of_fit.push_back({.gaussians = gaussians,
                          .aux = coulomb.fit.aux,
                          .gradient = task.gradient,
                          .first_float_order = task.first_float_order});
      }
      of_nuclei.push_back({coulomb.pairs.gaussians, task.nuclei, Level::kFull, task.gradient});
    }
    for_each_item(*launcher_, std::span<const Coulomb>(coulombs), GatherDensity{});
    for_each_item(*launcher_, std::span<const Coulomb>(coulombs), SpreadCoefficients{tables_.get(), true});
    add_potentials_and_gradient_on(*launcher_, tables_.get(), of_fit);
    add_potentials_and_gradient_on(*launcher_, tables_.get(), of_nuclei);
    for_each_item(*launcher_, tasks, PairGradients{tables_.get()});
  }

  void add_first_moment(std::span<const FirstMoment> tasks) override {
    for_each_item(*launcher_, tasks, GaussianMoments{});
  }

 private:
  std::shared_ptr<Launcher> launcher_;
  std::shared_ptr<const IntegralTables> tables_;
};

}  // namespace

std::unique_ptr<IntegralKernels> make_integral_kernels(std::shared_ptr<Launcher> launcher,
                                                       std::shared_ptr<const IntegralTables> tables) {
  return std::make_unique<CudaIntegralKernels>(std::move(launcher), std::move(tables));
}

}  // namespace assay::kernels::dft::on_cuda
