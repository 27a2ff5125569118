#pragma once

#include "kernels/api/health.hpp"

namespace assay::kernels::cpu {

std::unique_ptr<HealthKernels> make_health_kernels();

}  // namespace assay::kernels::cpu
