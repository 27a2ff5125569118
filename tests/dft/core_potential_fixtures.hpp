// Molecules with core potentials, and PySCF's integrals for them (scripts/make_basis_references.py).
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numbers>
#include <string>
#include <vector>

#include "dft/core_potentials.hpp"
#include "dft/layout.hpp"
#include "tests/support/support.hpp"

namespace assay::dft::core_test {

using kernels::dft::Matrix;

struct Case {
  std::string name;
  std::string basis;
  std::vector<int> numbers;
  std::vector<kernels::dft::Point> positions;
  std::vector<double> diagonal;
  std::vector<double> product;  ///< The matrix times the first row of the density.
  std::vector<double> gradient;
};

inline std::vector<Case> cases() {
  const auto file = nlohmann::json::parse(std::ifstream(test::source_path("tests/dft/core_potential_references.json")));
  std::vector<Case> all;
  for (const auto& [name, entry] : file.items()) {
    const std::string basis = entry["basis"];
    all.push_back({name, basis.ends_with(".nw") ? test::source_path("tests/dft/" + basis).string() : basis,
                   entry["numbers"], entry["positions"], entry["diagonal"], entry["product"], entry["gradient"]});
  }
  return all;
}

inline double density(int row, int column) { return std::cos((row + 1) * (column + 1)); }

/// A molecule on a device, with a zero matrix and gradient.
class Placed {
 public:
  Placed(device::Device& device, kernels::Stream& stream, const chem::BasisSet& basis, CorePotentials& potentials,
         const Case& molecule)
      : stream_(stream) {
    std::vector<kernels::dft::Shell> shells;
    for (std::size_t atom = 0; atom < molecule.numbers.size(); ++atom) {
      for (const chem::Shell& shell : basis.shells(molecule.numbers[atom])) {
        std::vector<kernels::dft::Primitive> ascending;
        const double to_solid = std::sqrt((2 * shell.l + 1) / (4 * std::numbers::pi));
        for (std::size_t k = shell.exponents.size(); k-- > 0;)
          ascending.push_back({shell.exponents[k], shell.coefficients[k] * to_solid});
        primitives_.push_back(device::to_device(device, stream, ascending));
        shells.push_back({molecule.positions[atom], primitives_.back().data(), static_cast<int>(ascending.size()),
                          shell.l, static_cast<int>(atom), size_});
        size_ += 2 * shell.l + 1;
      }
    }
    shells_ = device::to_device(device, stream, shells);
    Layout measured;
    potentials.place(molecule.numbers, molecule.positions, shells_.data(), measured);
    range_ = {device, measured.bytes()};
    Layout layout(range_.data(), measured);
    sites_ = potentials.place(molecule.numbers, molecule.positions, shells_.data(), layout);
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

struct Integrals {
  std::vector<std::vector<double>> matrix;
  std::vector<double> gradient;
  std::int64_t bytes;

  bool operator==(const Integrals&) const = default;
};

/// One batch of molecules in the basis of the first.
inline std::vector<Integrals> integrate(device::Device& device, const std::vector<Case>& molecules) {
  const auto stream = device.make_stream();
  const chem::BasisSet basis = chem::BasisSet::load(molecules.front().basis);
  CorePotentials potentials(device, *stream, basis);
  std::vector<Placed> placed;
  std::vector<CoreMatrix> matrices;
  std::vector<CoreGradient> gradients;
  for (const Case& molecule : molecules) {
    matrices.push_back(placed.emplace_back(device, *stream, basis, potentials, molecule).matrix_task());
    gradients.push_back(placed.back().gradient_task());
  }
  potentials.add_gradients(gradients);
  potentials.add_matrices(matrices);
  std::vector<Integrals> results;
  results.reserve(placed.size());
  for (const Placed& molecule : placed) results.push_back({molecule.matrix(), molecule.gradient(), molecule.bytes()});
  return results;
}

inline void expect_pyscfs_integrals(device::Device& device) {
  for (const Case& molecule : cases()) {
    SCOPED_TRACE(molecule.name);
    const Integrals found = integrate(device, {molecule}).front();
    ASSERT_EQ(found.matrix.size(), molecule.diagonal.size());
    for (int i = 0; i < std::ssize(found.matrix); ++i) {
      double product = 0;
      for (int j = 0; j < std::ssize(found.matrix); ++j) product += found.matrix[i][j] * density(0, j);
      EXPECT_NEAR(found.matrix[i][i], molecule.diagonal[i], 1e-9) << i;
      EXPECT_NEAR(product, molecule.product[i], 1e-8) << i;
    }
    for (std::size_t i = 0; i < found.gradient.size(); ++i)
      EXPECT_NEAR(found.gradient[i], molecule.gradient[i], 1e-7) << i;
  }
}

inline void expect_the_same_bits_in_any_batch(device::Device& device) {
  std::vector<Case> batch = cases();
  for (Case& molecule : batch) molecule.basis = "def2-svp";
  const std::vector<Integrals> together = integrate(device, batch);
  for (std::size_t n = 0; n < batch.size(); ++n) EXPECT_TRUE(integrate(device, {batch[n]}).front() == together[n]) << n;
}

}  // namespace assay::dft::core_test
