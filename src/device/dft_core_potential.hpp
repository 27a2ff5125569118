#pragma once

#include "device/device.hpp"
#include "kernels/api/dft_core_potential.hpp"

namespace assay::device {

std::unique_ptr<kernels::dft::CorePotentialKernels> make_core_potential_kernels(Device& device,
                                                                                kernels::Stream& stream);

}  // namespace assay::device
