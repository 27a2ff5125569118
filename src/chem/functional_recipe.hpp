// The functionals that have formulas for the device.
#pragma once

#include <optional>
#include <span>

#include "chem/functional.hpp"
#include "kernels/api/dft_recipe.hpp"

namespace assay::chem {

/// Empty if the components have to go through libxc.
std::optional<kernels::dft::Recipe> device_recipe(std::span<const LibxcComponent> components);

}  // namespace assay::chem
