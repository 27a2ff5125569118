// A molecule with no more on the device than its core potentials need.
#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "dft/layout.hpp"
#include "dft/terms/core_potentials.hpp"

namespace assay::dft::core_test {

using kernels::dft::Matrix;

inline double density(int row, int column) { return std::cos((row + 1) * (column + 1)); }

/// A molecule on a device, with a zero matrix and gradient.
class Placed {
 public:
  Placed(device::Device& device, kernels::Stream& stream, const chem::BasisSet& basis, CorePotentials& potentials,
         const chem::Molecule& molecule)
      : stream_(stream) {
    std::vector<kernels::dft::Shell> shells;
    for (std::size_t atom = 0; atom < molecule.numbers.size(); ++atom) {
      for (const chem::Shell& shell : basis.shells(molecule.numbers[atom])) {
        std::vector<kernels::dft::Primitive> ascending;
        const double to_solid = std::sqrt((2 * shell.l + 1) / (4 * std::numbers::pi));
        for (std::size_t k = shell.exponents.size(); k-- > 0;)
          ascending.push_back({shell.exponents[k], shell.coefficients[k] * to_solid});
        primitives_.push_back(device::to_device(device, stream, ascending));
        shells.push_back({molecule.positions_bohr[atom], primitives_.back().data(), static_cast<int>(ascending.size()),
                          shell.l, static_cast<int>(atom), size_});
        size_ += 2 * shell.l + 1;
      }
    }
    shells_ = device::to_device(device, stream, shells);
    Layout measured;
    potentials.place(molecule.numbers, molecule.positions_bohr, shells_.data(), measured);
    range_ = {device, measured.bytes()};
    Layout layout(range_.data(), measured);
    sites_ = potentials.place(molecule.numbers, molecule.positions_bohr, shells_.data(), layout);
    stream.copy(range_.data(), layout.image().data(), std::ssize(layout.image()));

    std::vector<double> values(Matrix{nullptr, size_}.elements());
    half_ = device::to_device(device, stream, values);
    for (int n = 0; n < size_ * size_; ++n)
      Matrix{values.data(), size_}(n / size_, n % size_) = density(n / size_, n % size_);
    density_ = device::to_device(device, stream, values);
    gradient_ = device::to_device(device, stream, std::vector<double>(3 * molecule.numbers.size()));
  }

  CoreMatrix matrix_task() { return {sites_, {half_.data(), size_}}; }
  CoreGradient gradient_task() { return {sites_, {density_.data(), size_}, gradient_.data()}; }
  [[nodiscard]] std::int64_t bytes() const { return range_.bytes(); }
  [[nodiscard]] std::vector<double> gradient() const { return device::to_host(stream_, gradient_); }

  [[nodiscard]] std::vector<std::vector<double>> matrix() const {
    std::vector<double> values = device::to_host(stream_, half_);
    const Matrix half = {values.data(), size_};
    std::vector<std::vector<double>> rows(size_);
    for (int i = 0; i < size_; ++i) {
      for (int j = 0; j < size_; ++j) rows[i].push_back(half(i, j) + half(j, i));
    }
    return rows;
  }

 private:
  kernels::Stream& stream_;
  int size_ = 0;
  std::vector<device::Buffer<kernels::dft::Primitive>> primitives_;
  device::Buffer<kernels::dft::Shell> shells_;
  device::Buffer<std::byte> range_;
  device::Buffer<double> half_;
  device::Buffer<double> density_;
  device::Buffer<double> gradient_;
  CoreSites sites_;
};

}  // namespace assay::dft::core_test
