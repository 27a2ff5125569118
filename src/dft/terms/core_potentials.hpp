// The core potentials of an engine's basis set. Nothing is made or launched until a molecule has one.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "chem/basis.hpp"
#include "chem/molecule.hpp"
#include "device/buffer.hpp"
#include "kernels/api/dft_core_potential.hpp"

namespace assay::dft {

class Layout;

using kernels::dft::CoreGradient;
using kernels::dft::CoreMatrix;
using kernels::dft::CoreSites;

class CorePotentials {
 public:
  /// All three must outlive this.
  CorePotentials(device::Device& device, kernels::Stream& stream, const chem::BasisSet& basis)
      : device_(device), stream_(stream), basis_(basis) {}

  /// Takes the molecule's tables and scratch from `layout`. `device_shells` are those of the basis set, in order.
  CoreSites place(std::span<const int> numbers, std::span<const kernels::dft::Point> nuclei,
                  const kernels::dft::Shell* device_shells, Layout& layout);

  /// Tasks without sites are passed over.
  void add_matrices(std::span<const CoreMatrix> tasks);
  void add_gradients(std::span<const CoreGradient> tasks);

 private:
  struct OnDevice {
    device::Buffer<kernels::dft::Primitive> local;
    device::Buffer<double> radii;
    device::Buffer<double> weights;
    kernels::dft::CorePotential view{};
    double least_exponent = 0;
  };

  const OnDevice& on_device(int z);
  kernels::dft::CorePotentialKernels& backend();

  device::Device& device_;
  kernels::Stream& stream_;
  const chem::BasisSet& basis_;
  std::map<int, OnDevice> elements_;
  std::unique_ptr<kernels::dft::CorePotentialKernels> kernels_;
};

}  // namespace assay::dft
