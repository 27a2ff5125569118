#include "kernels/cuda/dft/general_product.cuh"

#include "kernels/cuda/dft/exchange.hpp"

namespace assay::kernels::dft::on_cuda {
namespace {

struct NothingMore {
  __device__ void operator()(std::int64_t /*row*/, int /*column*/, double2 /*pair*/) const {}
};

}  // namespace

void multiply_on(Launcher& launcher, const GeneralProduct& task) {
  if (task.a.transposed) return launch_general_product<true, false>(launcher, task, NothingMore{});
  if (task.b.transposed) return launch_general_product<false, true>(launcher, task, NothingMore{});
  launch_general_product<false, false>(launcher, task, NothingMore{});
}

}  // namespace assay::kernels::dft::on_cuda
