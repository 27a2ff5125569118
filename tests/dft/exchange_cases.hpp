// What exact exchange must do on both backends.
#pragma once

#include <set>

#include "dft/terms/exchange/fit_work.hpp"
#include "tests/dft/fixtures.hpp"

namespace assay::test {

inline dft::Method with_range_separation() {
  dft::Method method = on_grid(0);
  method.xc = "wb97x";
  return method;
}

/// Copies of a molecule along a line, `distance` bohr apart.
inline chem::Molecule copies_of(const chem::Molecule& one, int count, double distance) {
  chem::Molecule all;
  for (int n = 0; n < count; ++n) {
    all.numbers.insert(all.numbers.end(), one.numbers.begin(), one.numbers.end());
    for (const chem::Vector3& r : one.positions_bohr) all.positions_bohr.push_back({r[0], r[1] + n * distance, r[2]});
  }
  return all;
}

/// From the least memory, with the smallest blocks and nothing stored, up to that which stores all integrals.
/// Returns the answers of FitWork::goes_by_columns() that occurred.
inline std::set<bool> expect_memory_to_change_no_result(device::Device& device, const chem::Molecule& molecule,
                                                        const std::vector<std::int64_t>& spare_sizes) {
  std::set<std::pair<std::int64_t, int>> layouts;
  std::set<bool> by_columns;
  const auto fock_and_gradient = [&](std::int64_t spare_bytes) {
    dft::Standalone prepared(device, with_range_separation(), {molecule}, spare_bytes);
    dft::System& system = *prepared.systems.front();
    const auto& exchange = dft::state_of<dft::Exchange>(system);
    layouts.emplace(exchange.memory.work, exchange.memory.stored_columns[0]);
    if (exchange.coarse_fit)
      by_columns.insert(dft::FitWork(prepared.queue, system, exchange, exchange.fits[1]).goes_by_columns());
    EXPECT_LT(exchange.fits[0].pattern.rows, system.functions * system.functions / 2) << "some pairs are screened";
    build_fock(prepared.queue, prepared.terms, std::array{dft::FockRequest{&system, dft::Level::kFull}});
    add_gradient(prepared.terms, std::array{dft::GradientRequest{&system, system.core}});
    return std::pair(prepared.read(system.channels.back().fock),
                     fetch(prepared.queue.stream(), system.gradient, 3 * system.atom_count));
  };
  const auto ample = fock_and_gradient(dft::EnergyTerm::kUnlimited);
  for (const std::int64_t spare_bytes : spare_sizes) {
    SCOPED_TRACE(spare_bytes);
    const auto limited = fock_and_gradient(spare_bytes);
    EXPECT_LT(largest_difference(limited.first, ample.first), 1e-9);
    EXPECT_LT(largest_difference(limited.second, ample.second), 1e-7);
  }
  EXPECT_EQ(layouts.size(), 1 + spare_sizes.size());
  return by_columns;
}

/// The first orthonormal orbitals are occupied, and the Fock matrix is compared on them and on the last one.
inline void expect_incomplete_build_to_be_exact_on_occupied_orbitals(device::Device& device,
                                                                     const chem::Molecule& molecule,
                                                                     std::int64_t spare_bytes) {
  dft::Standalone prepared(device, with_range_separation(), {molecule}, spare_bytes);
  dft::System& system = *prepared.systems.front();
  const int size = system.functions;
  const int stride = system.core.stride();
  const std::vector<double> orbitals = prepared.read(system.orthonormal);
  for (dft::Channel& channel : system.channels) {
    std::vector<double> density(orbitals.size());
    for (int n = 0; n < size * size * channel.occupied; ++n) {
      const int row = n % size * stride;
      const int column = n / size % size;
      const int i = n / size / size;
      density[row + column] += system.electrons_per_orbital() * orbitals[row + i] * orbitals[column * stride + i];
    }
    prepared.write(channel.density, density);
    channel.density_rank = channel.occupied;
  }
  const auto fock_on_orbitals = [&](bool complete) {
    build_fock(prepared.queue, prepared.terms, std::array{dft::FockRequest{&system, dft::Level::kFull, complete}});
    const std::vector<double> fock = prepared.read(system.channels.back().fock);
    std::vector<double> products(size * size);
    for (int n = 0; n < size * size * size; ++n)
      products[n / size] += fock[n / size % size * stride + n % size] * orbitals[n % size * stride + n / size / size];
    const auto occupied_end = products.begin() + size * system.channels.back().occupied;
    return std::pair(std::vector(products.begin(), occupied_end), std::vector(occupied_end, products.end()));
  };
  const auto complete = fock_on_orbitals(true);
  const auto incomplete = fock_on_orbitals(false);
  EXPECT_LT(largest_difference(incomplete.first, complete.first), 1e-8);
  EXPECT_GT(largest_difference(incomplete.second, complete.second), 1e-4);
}

/// `memory_bytes` is too little for the fitted tensors, so that the SCF goes through the coarse fit.
inline void expect_coarse_fit_to_change_no_result(device::Device& device, dft::Method method,
                                                  const chem::Molecule& molecule, std::int64_t memory_bytes) {
  method.conv_tol = 1e-11;
  const chem::MoleculeResult ample = evaluate(device, method, {molecule}).front();
  dft::Engine engine(device, method, memory_bytes);
  engine.submit({0, molecule});
  std::vector<dft::Finished> finished;
  while (finished.empty()) finished = engine.step();
  const chem::MoleculeResult& limited = finished.front().result;
  ASSERT_EQ(limited.status, chem::Status::kConverged) << limited.message;
  EXPECT_GT(engine.builds().coarse, 2 * engine.builds().full);
  EXPECT_NEAR(limited.energy, ample.energy, 1e-9);
  EXPECT_NEAR(limited.lumo, ample.lumo, 5e-6);
  EXPECT_LT(largest_difference(flat(limited.forces), flat(ample.forces)), 2e-6);
}

/// Their dipoles, 2000 bohr apart, add less than 1e-10 hartree for each copy.
inline void expect_separated_copies_to_add_up(device::Device& device, const dft::Method& method, int count,
                                              std::int64_t memory_bytes) {
  const chem::MoleculeResult one = evaluate(device, method, {water()}).front();
  const chem::MoleculeResult all = evaluate(device, method, {copies_of(water(), count, 2000)}, memory_bytes).front();
  ASSERT_EQ(all.status, chem::Status::kConverged) << all.message;
  EXPECT_NEAR(all.energy, count * one.energy, count * 1e-8);
  std::vector<chem::Vector3> forces;
  for (int n = 0; n < count; ++n) forces.insert(forces.end(), one.forces.begin(), one.forces.end());
  EXPECT_LT(largest_difference(flat(all.forces), flat(forces)), 1e-5);
}

}  // namespace assay::test
