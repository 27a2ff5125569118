#pragma once

#include <memory>

#include "device/device.hpp"
#include "kernels/api/sweep.hpp"

namespace assay::device {

std::unique_ptr<kernels::SweepKernels> make_sweep_kernels(const Device& device);

}  // namespace assay::device
