#pragma once

#include <memory>

#include "kernels/api/models.hpp"

namespace assay::kernels::models {

std::unique_ptr<Kernels> make_cuda_kernels(DataType type);

}  // namespace assay::kernels::models
