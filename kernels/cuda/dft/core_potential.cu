#include <vector>

#include "kernels/cuda/dft/primitives.cuh"
#include "kernels/math/core_potential.hpp"

namespace assay::kernels::dft::on_cuda {
namespace {

class CudaCorePotentials final : public CorePotentialKernels {
 public:
  explicit CudaCorePotentials(Stream& stream) : launcher_(stream) {}

  void add_matrices(std::span<const CoreMatrix> tasks) override { tabulate_and_run<CoreMatrixItems>(tasks); }
  void add_gradients(std::span<const CoreGradient> tasks) override { tabulate_and_run<CoreGradientItems>(tasks); }

 private:
  template <typename Items, typename Task>
  void tabulate_and_run(std::span<const Task> tasks) {
    std::vector<CoreSites> molecules;
    molecules.reserve(tasks.size());
    for (const Task& task : tasks) molecules.push_back(task.sites);
    for_each_item(launcher_, std::span<const CoreSites>(molecules), ProjectionItems{});
    for_each_item(launcher_, tasks, Items{});
  }

  Launcher launcher_;
};

}  // namespace

std::unique_ptr<CorePotentialKernels> make_core_potential_kernels(Stream& stream) {
  return std::make_unique<CudaCorePotentials>(stream);
}

}  // namespace assay::kernels::dft::on_cuda
