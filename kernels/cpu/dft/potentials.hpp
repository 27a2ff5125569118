#pragma once

#include "kernels/math/boys.hpp"

namespace assay::kernels::dft::on_cpu {

const IntegralTables& integral_tables();

/// Adds the auxiliary primitives' potential to the Hermite Gaussians. With a gradient, it goes one order higher, and
/// the auxiliary primitives feel the Hermite Gaussians.
void add_potentials(const Interaction& task);

}  // namespace assay::kernels::dft::on_cpu
