#pragma once

#include "device/device.hpp"
#include "kernels/api/dft_recipe.hpp"

namespace assay::device {

std::unique_ptr<kernels::dft::FunctionalKernels> make_recipe_kernels(Device& device, kernels::Stream& stream,
                                                                     const kernels::dft::Recipe& recipe,
                                                                     const kernels::dft::Vv10Parameters& vv10);

}  // namespace assay::device
