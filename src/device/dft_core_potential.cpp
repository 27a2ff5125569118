#include "device/dft_core_potential.hpp"

namespace assay::device {

std::unique_ptr<kernels::dft::CorePotentialKernels> make_core_potential_kernels(
    [[maybe_unused]] Device& device, [[maybe_unused]] kernels::Stream& stream) {
#ifdef ASSAY_WITH_CUDA
  if (device.backend() == Backend::kCuda) return kernels::dft::on_cuda::make_core_potential_kernels(stream);
#endif
  return kernels::dft::on_cpu::make_core_potential_kernels();
}

}  // namespace assay::device
