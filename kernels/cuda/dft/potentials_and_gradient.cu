#include "kernels/cuda/dft/potentials.cuh"

namespace assay::kernels::dft::on_cuda {

void add_potentials_and_gradient_on(Launcher& launcher, const IntegralTables* tables,
                                    std::span<const Interaction> tasks) {
  launch_potentials<true, double>(launcher, tables, tasks);
}

}  // namespace assay::kernels::dft::on_cuda
