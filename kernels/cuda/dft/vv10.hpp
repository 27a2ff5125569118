#pragma once

#include "kernels/api/dft_recipe.hpp"
#include "kernels/cuda/dft/launcher.hpp"

namespace assay::kernels::dft::on_cuda {

void evaluate_vv10_on(Launcher& launcher, const Vv10Parameters& parameters, std::span<const Vv10Pass> tasks);

}  // namespace assay::kernels::dft::on_cuda
