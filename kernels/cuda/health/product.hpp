#pragma once

#include "kernels/api/health.hpp"

namespace assay::kernels::cuda {

/// HealthKernels::plan() and library_version(), through cuBLASLt.
std::function<void(void*)> plan_product(const Product& product, Stream& stream);
std::string product_library_version();

}  // namespace assay::kernels::cuda
