#include "device/lu_kernels.hpp"

namespace assay::device {

kernels::LuKernels make_lu_kernels([[maybe_unused]] const Device& device, [[maybe_unused]] kernels::Stream& stream) {
#ifdef ASSAY_WITH_CUDA
  if (device.backend() == Backend::kCuda) {
    return {kernels::cuda::make_lu_generator(stream), kernels::cuda::make_lu_algebra(stream),
            kernels::cuda::make_lu_pivoting(stream)};
  }
#endif
  return {kernels::cpu::make_lu_generator(), kernels::cpu::make_lu_algebra(), kernels::cpu::make_lu_pivoting()};
}

}  // namespace assay::device
