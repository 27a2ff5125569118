// One SCF at the geometry that is given.
#pragma once

#include "drivers/driver.hpp"

namespace assay::drivers {

MakeDriver single_points(const dft::Outputs& outputs);

}  // namespace assay::drivers
