#pragma once

#include "device/device.hpp"
#include "kernels/api/lu.hpp"

namespace assay::device {

/// The LU operations of the device's backend, queued on `stream`, which must outlive them.
kernels::LuKernels make_lu_kernels(const Device& device, kernels::Stream& stream);

}  // namespace assay::device
