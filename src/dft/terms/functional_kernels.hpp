#pragma once

#include <memory>

#include "chem/functional.hpp"
#include "device/device.hpp"
#include "kernels/api/dft_functional.hpp"

namespace assay::dft {

/// The backend's own formulas where there are any, and otherwise libxc on the host, which waits for the stream.
std::unique_ptr<kernels::dft::FunctionalKernels> make_functional_kernels(device::Device& device,
                                                                         kernels::Stream& stream,
                                                                         const chem::Functional& functional);

}  // namespace assay::dft
