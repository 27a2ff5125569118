#pragma once

#include <memory>

#include "device/device.hpp"
#include "kernels/api/models.hpp"

namespace assay::device {

std::unique_ptr<kernels::models::Kernels> make_model_kernels(const Device& device, kernels::DataType type);

}  // namespace assay::device
