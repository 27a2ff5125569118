#include <algorithm>

#include "kernels/cpu/dft/items.hpp"
#include "kernels/cpu/dft/potentials.hpp"
#include "kernels/math/cavity_solver.hpp"
#include "kernels/math/external_potential.hpp"

namespace assay::kernels::dft::on_cpu {
namespace {

struct Alone {
  static constexpr int kSize = 1;
  int lane = 0;
  static double sum(double value) { return value; }
};

template <typename Task, typename Pairs>
void sum_pairs(const Task& task, const Pairs& pairs) {
  for_each_item(std::span(&task, 1), SourceItems<Pairs>{pairs});
  const std::span sources(SourceItems<Pairs>::of(task.cavity), task.cavity.point_count);
  parallel_for(task.cavity.point_count, 64, [&](std::int64_t point) {
    typename Pairs::Sums sums{};
    for (const auto& other : sources) {
      if (!pairs.template add<false>(sources[point], other, sums))
        pairs.template add<true>(sources[point], other, sums);
    }
    pairs.finish(task, static_cast<int>(point), sums);
  });
}

class CpuEnvironment final : public EnvironmentKernels {
 public:
  void add_field(std::span<const FieldMatrix> tasks) override { for_each_item(tasks, FieldMatrixItems{}); }
  void add_field_gradient(std::span<const FieldGradient> tasks) override { run<FieldGradientItems>(tasks); }
  void nuclear_potential(std::span<const NuclearPotential> tasks) override { run<NuclearPotentialItems>(tasks); }
  void sum(std::span<const VectorSum> tasks) override { for_each_item(tasks, VectorSumItems{}); }

  void solve(CavityMatrix matrix, std::span<const CavitySolve> tasks) override {
    for (const CavitySolve& task : tasks) {
      CavityProgress progress{};
      for (CavityStep step{}; progress != CavityProgress::kEnded;) {
        with_cavity_product(&integral_tables(), matrix, step, [&](const auto& pairs) {
          if (pairs.is_needed(task)) sum_pairs(task, pairs);
        });
        progress = CavityProgress::kEnded;
        for (int side = 0; side < task.sides; ++side)
          progress = std::min(progress, iterate_cavity(task, matrix, side, step, Alone{}));
        step = progress == CavityProgress::kIterating ? CavityStep{step.round, step.iteration + 1}
                                                      : CavityStep{step.round + 1, 0};
      }
    }
  }

  void add_cavity_gradient(std::span<const CavityGradient> tasks) override {
    for (const CavityGradient& task : tasks) sum_pairs(task, CavityGradientSums{&integral_tables()});
  }

  void add_charge_gradient(std::span<const ChargeGradient> tasks) override {
    run<ChargeSourceItems>(tasks);
    for (const ChargeGradient& task : tasks) add_potentials(with_charges(task));
    run<ChargeGradientItems>(tasks);
  }

 private:
  template <typename Items, typename Task>
  static void run(std::span<const Task> tasks) {
    for_each_item(tasks, Items{&integral_tables()});
  }
};

}  // namespace

std::unique_ptr<EnvironmentKernels> make_environment_kernels() { return std::make_unique<CpuEnvironment>(); }

}  // namespace assay::kernels::dft::on_cpu
