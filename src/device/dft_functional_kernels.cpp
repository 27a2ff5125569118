#include "device/dft_functional_kernels.hpp"

namespace assay::device {

std::unique_ptr<kernels::dft::FunctionalKernels> make_recipe_kernels([[maybe_unused]] Device& device,
                                                                     [[maybe_unused]] kernels::Stream& stream,
                                                                     const kernels::dft::Recipe& recipe,
                                                                     const kernels::dft::Vv10Parameters& vv10) {
#ifdef ASSAY_WITH_CUDA
  if (device.backend() == Backend::kCuda) return kernels::dft::on_cuda::make_functional_kernels(stream, recipe, vv10);
#endif
  return kernels::dft::on_cpu::make_functional_kernels(recipe, vv10);
}

}  // namespace assay::device
