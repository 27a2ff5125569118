#include "kernels/cuda/dft/potentials.cuh"

namespace assay::kernels::dft::on_cuda {

template void add_potentials_on<float>(Launcher&, const IntegralTables*, std::span<const Interaction>);
template void add_potentials_on<double>(Launcher&, const IntegralTables*, std::span<const Interaction>);

}  // namespace assay::kernels::dft::on_cuda
