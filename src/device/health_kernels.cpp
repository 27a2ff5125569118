#include "device/health_kernels.hpp"

#include "kernels/cpu/health/health_kernels.hpp"
#include "kernels/cuda/health/health_kernels.hpp"

#ifdef ASSAY_WITH_CUDA
#include <cuda_runtime_api.h>
#else
#define CUDART_VERSION 0
#endif

namespace assay::device {

std::unique_ptr<kernels::HealthKernels> make_health_kernels([[maybe_unused]] const Device& device,
                                                            [[maybe_unused]] kernels::Stream& stream) {
#ifdef ASSAY_WITH_CUDA
  if (device.backend() == Backend::kCuda) return kernels::cuda::make_health_kernels(stream);
#endif
  return kernels::cpu::make_health_kernels();
}

int cuda_runtime_version() { return CUDART_VERSION; }

}  // namespace assay::device
