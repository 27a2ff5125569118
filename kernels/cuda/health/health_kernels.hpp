#pragma once

#include "kernels/api/health.hpp"

namespace assay::kernels::cuda {

std::unique_ptr<HealthKernels> make_health_kernels(Stream& stream);

}  // namespace assay::kernels::cuda
