#pragma once

#include "device/device.hpp"
#include "kernels/api/dft.hpp"

namespace assay::device {

kernels::dft::Kernels make_dft_kernels(Device& device, kernels::Stream& stream);

}  // namespace assay::device
