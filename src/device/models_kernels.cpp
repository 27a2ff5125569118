#include "device/models_kernels.hpp"

#include "kernels/cpu/models/kernels.hpp"
#include "kernels/cuda/models/kernels.hpp"

namespace assay::device {

std::unique_ptr<kernels::models::Kernels> make_model_kernels([[maybe_unused]] const Device& device,
                                                             kernels::DataType type) {
#ifdef ASSAY_WITH_CUDA
  if (device.backend() == Backend::kCuda) return kernels::models::make_cuda_kernels(type);
#endif
  return kernels::models::make_cpu_kernels(type);
}

}  // namespace assay::device
