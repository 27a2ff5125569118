// Molecules with core potentials, and PySCF's integrals for them (scripts/make_basis_references.py).
#pragma once

#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/dft/core_potential_molecule.hpp"
#include "tests/support/support.hpp"

namespace assay::dft::core_test {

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
    placed.emplace_back(device, *stream, basis, potentials, chem::Molecule{molecule.numbers, molecule.positions});
    matrices.push_back(placed.back().matrix_task());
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
