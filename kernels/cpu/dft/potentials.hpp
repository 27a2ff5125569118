#pragma once

#include "kernels/math/boys.hpp"

namespace assay::kernels::dft::on_cpu {

const IntegralTables& integral_tables();

/// Adds the sources' potential to the clouds. With a gradient, it goes one order higher, and the sources feel the
/// clouds.
void add_potentials(const Interaction& task);

}  // namespace assay::kernels::dft::on_cpu
