#pragma once

#include "kernels/api/dft_recipe.hpp"

namespace assay::kernels::dft::on_cpu {

void evaluate_vv10(const Vv10Parameters& parameters, const Vv10Pass& task);

}  // namespace assay::kernels::dft::on_cpu
