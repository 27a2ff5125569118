#include "device/sweep_kernels.hpp"

#include "kernels/cpu/sweep/sweep_kernels.hpp"
#include "kernels/cuda/sweep/sweep_kernels.hpp"

namespace assay::device {

std::unique_ptr<kernels::SweepKernels> make_sweep_kernels([[maybe_unused]] const Device& device) {
#ifdef ASSAY_WITH_CUDA
  if (device.backend() == Backend::kCuda) return kernels::cuda::make_sweep_kernels();
#endif
  return kernels::cpu::make_sweep_kernels();
}

}  // namespace assay::device
