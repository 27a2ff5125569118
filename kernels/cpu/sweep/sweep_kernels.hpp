#pragma once

#include <memory>

#include "kernels/api/sweep.hpp"

namespace assay::kernels::cpu {

std::unique_ptr<SweepKernels> make_sweep_kernels();

}  // namespace assay::kernels::cpu
