// The exchange kernels that have files of their own.
#pragma once

#include "kernels/api/dft_exchange.hpp"
#include "kernels/cuda/dft/launcher.hpp"

namespace assay::kernels::dft::on_cuda {

void add_three_centre_on(Launcher& launcher, const IntegralTables* tables, const ThreeCentre& task);
void half_transform_on(Launcher& launcher, const HalfTransform& task);
void pair_transform_on(Launcher& launcher, const PairTransform& task);
void add_gram_on(Launcher& launcher, const Gram& task);
void multiply_on(Launcher& launcher, const GeneralProduct& task);

}  // namespace assay::kernels::dft::on_cuda
