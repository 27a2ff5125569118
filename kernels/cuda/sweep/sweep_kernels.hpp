#pragma once

#include <memory>

#include "kernels/api/sweep.hpp"

namespace assay::kernels::cuda {

std::unique_ptr<SweepKernels> make_sweep_kernels();

}  // namespace assay::kernels::cuda
