#pragma once

#include <memory>

#include "device/device.hpp"
#include "kernels/api/health.hpp"

namespace assay::device {

std::unique_ptr<kernels::HealthKernels> make_health_kernels(const Device& device, kernels::Stream& stream);

/// Of the toolkit that the program was built with, such as 13000 for 13.0; 0 without one.
int cuda_runtime_version();

}  // namespace assay::device
