// Molecules and reference cases for the DFT tests of both backends.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <deque>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <vector>

#include "dft/engine.hpp"
#include "dft/kohn_sham.hpp"
#include "tests/dft/standalone.hpp"
#include "tests/support/support.hpp"

namespace assay::test {

inline constexpr std::int64_t kAmpleMemory = std::int64_t{4} << 30;

inline chem::Molecule water() { return {{8, 1, 1}, {{0.06, -0.04, 0.23}, {1.44, 0.21, -0.89}, {-1.38, -0.15, -0.96}}}; }
inline chem::Molecule hydrogen() { return {{1, 1}, {{0, 0, 0}, {0.6, 0.8, 1.0}}}; }

/// Waters on a small cubic lattice, each a little different.
inline chem::Molecule water_cluster(int count) {
  std::mt19937 random(count);
  std::uniform_real_distribution<double> shake(-0.1, 0.1);
  chem::Molecule cluster;
  for (int n = 0; n < count; ++n) {
    const chem::Molecule one = water();
    const int layer = n / 4;
    cluster.numbers.insert(cluster.numbers.end(), one.numbers.begin(), one.numbers.end());
    for (const chem::Vector3& r : one.positions_bohr) {
      cluster.positions_bohr.push_back({r[0] + 6.0 * (n & 1) + shake(random), r[1] + 2.5 * (n & 2) + shake(random),
                                        r[2] + 5.0 * layer + shake(random)});
    }
  }
  return cluster;
}

inline dft::Method on_grid(int level) {
  dft::Method method;
  method.grid_level = level;
  return method;
}

/// The answers in the order of the jobs.
inline std::vector<dft::Finished> run_jobs(dft::Engine& engine, std::vector<dft::Job> jobs) {
  for (std::size_t n = 0; n < jobs.size(); ++n) {
    jobs[n].index = static_cast<std::int64_t>(n);
    engine.submit(std::move(jobs[n]));
  }
  std::vector<dft::Finished> answers(jobs.size());
  while (!engine.idle()) {
    for (dft::Finished& finished : engine.step()) answers.at(finished.index) = std::move(finished);
  }
  return answers;
}

/// The results in the order of the molecules.
inline std::vector<chem::MoleculeResult> evaluate(device::Device& device, const dft::Method& method,
                                                  const std::vector<chem::Molecule>& molecules,
                                                  std::int64_t memory_bytes = kAmpleMemory) {
  dft::Engine engine(device, method, memory_bytes);
  std::vector<dft::Job> jobs;
  jobs.reserve(molecules.size());
  for (const chem::Molecule& molecule : molecules) jobs.push_back({.molecule = molecule});
  std::vector<chem::MoleculeResult> results;
  for (dft::Finished& finished : run_jobs(engine, std::move(jobs))) results.push_back(std::move(finished.result));
  return results;
}

/// NaN if either holds one.
inline double largest_difference(const std::vector<double>& a, const std::vector<double>& b) {
  EXPECT_EQ(a.size(), b.size());
  double largest = 0;
  for (std::size_t n = 0; n < std::min(a.size(), b.size()) && !std::isnan(largest); ++n) {
    if (!(std::fabs(a[n] - b[n]) <= largest)) largest = std::fabs(a[n] - b[n]);
  }
  return largest;
}

inline std::vector<double> flat(const std::vector<chem::Vector3>& vectors) {
  std::vector<double> values;
  for (const chem::Vector3& vector : vectors) values.insert(values.end(), vector.begin(), vector.end());
  return values;
}

inline const nlohmann::json& reference_cases() {
  static const nlohmann::json cases = read_json(source_path("tests/dft/data/references.json")).at("cases");
  return cases;
}

inline chem::Molecule molecule_of(const nlohmann::json& reference) {
  return {reference.at("numbers"), reference.at("positions_bohr"), reference.at("charge"),
          reference.at("multiplicity")};
}

inline dft::Method method_of(const nlohmann::json& reference) {
  const std::string basis = reference.at("basis");
  dft::Method method = on_grid(reference.at("grid_level"));
  method.basis = basis.ends_with(".nw") ? source_path("tests/dft/data/" + basis).string() : basis;
  method.xc = reference.at("xc");
  method.aux_basis = reference.at("aux_basis");
  method.grid_prune = reference.at("grid_prune");
  method.grid_response = reference.at("grid_response");
  method.conv_tol = 1e-11;
  return method;
}

inline void expect_pyscf_results(device::Device& device) {
  for (const nlohmann::json& reference : reference_cases()) {
    SCOPED_TRACE(reference.at("name").get<std::string>());
    const chem::MoleculeResult result = evaluate(device, method_of(reference), {molecule_of(reference)}).front();
    EXPECT_EQ(result.status, chem::Status::kConverged) << result.message;
    EXPECT_EQ(result.nao, reference.at("nao").get<int>());
    EXPECT_NEAR(result.energy, reference.at("energy").get<double>(), 1e-8);
    EXPECT_LT(result.gradient_norm, std::sqrt(1e-11));
    EXPECT_LT(largest_difference(flat(result.forces), flat(reference.at("forces"))), 1e-6);
    EXPECT_LT(largest_difference(flat({result.dipole}), reference.at("dipole")), 2e-5);
    EXPECT_NEAR(result.spin_squared, reference.at("spin_squared").get<double>(), 1e-6);
    EXPECT_LT(largest_difference(result.mulliken_charges, reference.at("charges")), 2e-5);
    std::vector<double> frontier = {result.homo};
    if (!std::isnan(result.lumo)) frontier.push_back(result.lumo);
    EXPECT_LT(largest_difference(frontier, reference.at("frontier")), 5e-6);
  }
}

/// An auxiliary set for hydrogen; with `doubled`, each function stands twice, and the metric is singular.
inline std::string small_aux_basis(bool doubled) {
  const std::string shells = "H S\n 4.0 1.0\nH S\n 1.0 1.0\nH S\n 0.3 1.0\nH P\n 1.0 1.0\nH D\n 1.0 1.0\n";
  return "BASIS \"aux\" SPHERICAL\n" + shells + (doubled ? shells : "") + "END\n";
}

inline void expect_singular_metric_to_fit_alike(device::Device& device) {
  const ScratchFolder folder;
  const auto fitted_in = [&](bool doubled) {
    dft::Method method = on_grid(0);
    method.aux_basis = folder.write(doubled ? "doubled.nw" : "plain.nw", small_aux_basis(doubled));
    return evaluate(device, method, {hydrogen()}).front();
  };
  const chem::MoleculeResult plain = fitted_in(false);
  const chem::MoleculeResult doubled = fitted_in(true);
  EXPECT_NEAR(doubled.energy, plain.energy, 1e-9);
  EXPECT_LT(largest_difference(flat(doubled.forces), flat(plain.forces)), 1e-7);
}

inline void expect_batch_to_change_no_bit(device::Device& device, const std::string& xc, const chem::Molecule& molecule,
                                          std::vector<chem::Molecule> others) {
  dft::Method method = on_grid(1);
  method.xc = xc;
  const chem::MoleculeResult alone = evaluate(device, method, {molecule}).front();
  others.push_back(molecule);
  const chem::MoleculeResult among = evaluate(device, method, others).back();
  ASSERT_EQ(alone.status, chem::Status::kConverged);
  EXPECT_EQ(among.energy, alone.energy);
  EXPECT_EQ(among.forces, alone.forces);
}

inline std::vector<double> fetch(kernels::Stream& stream, const double* values, std::int64_t count) {
  std::vector<double> host(count);
  stream.copy(host.data(), values, count * static_cast<std::int64_t>(sizeof(double)));
  stream.synchronize();
  return host;
}

/// Far apart, hydrogen and fluorine pass an electron pair to and fro for ever under the aufbau rule.
inline void expect_minimiser_to_converge(device::Device& device) {
  const dft::Method method = on_grid(1);
  const std::vector<chem::Molecule> molecules = {{{1, 9}, {{0, 0, 0}, {0, 0, 19}}}, hydrogen()};
  const auto results = evaluate(device, method, molecules);
  EXPECT_EQ(results[0].status, chem::Status::kConverged) << results[0].message;
  EXPECT_EQ(results[0].scf_method, chem::ScfMethod::kDirectMinimisation);
  EXPECT_LT(results[0].gradient_norm, std::sqrt(method.conv_tol));
  EXPECT_EQ(results[1].scf_method, chem::ScfMethod::kDiis);
}

inline chem::Molecule cation(chem::Molecule molecule) {
  molecule.charge = 1;
  molecule.multiplicity = 2;
  return molecule;
}

/// After a first build at the guess, one spin's density moves a little toward X X^T.
inline void expect_rough_changes_to_follow_the_coarse_level(device::Device& device) {
  dft::Standalone prepared(device, on_grid(1), {cation(water_cluster(2))});
  dft::System& system = *prepared.systems.front();
  const dft::Channel& channel = system.channels.back();
  const auto fock = [&](double tolerance) {
    build_fock(prepared.queue, prepared.terms,
               std::array{dft::FockRequest{.system = &system, .level = dft::Level::kCoarse, .tolerance = tolerance}});
    return prepared.read(channel.fock);
  };
  constexpr double kTooTightForTheGrid = 1e-9;
  const std::vector<double> first = fock(kTooTightForTheGrid);
  EXPECT_LT(largest_difference(first, fock(0)), 1e-12);
  using kernels::dft::Term;
  const dft::Matrix& step = channel.scratch[0];
  prepared.queue.matrices().multiply(
      std::array{kernels::dft::Product{step, system.orthonormal.data, system.orthonormal.data}});
  prepared.queue.matrices().combine(
      std::array{kernels::dft::Combination{channel.density, {Term{channel.density.data, 0.9}, Term{step.data, 0.01}}}});
  const std::vector<double> second = fock(kTooTightForTheGrid);
  const double error = largest_difference(second, fock(0));
  EXPECT_GT(error, 1e-9) << "the change is rough";
  EXPECT_LT(error, 1e-4 * largest_difference(second, first));
}

inline void expect_matrix_tolerance_to_leave_the_energy(device::Device& device) {
  dft::Method method = on_grid(1);
  method.environment.solvent = "water";
  dft::Standalone prepared(device, method, {water_cluster(3)});
  dft::System& system = *prepared.systems.front();
  const auto build = [&](double tolerance) {
    const dft::FockRequest request = {.system = &system, .level = dft::Level::kFull, .matrix_tolerance = tolerance};
    build_fock(prepared.queue, prepared.terms, std::array{request});
    return std::pair{
        prepared.read(system.channels.front().fock),
        fetch(prepared.queue.stream(), &system.scalars->core_energy, 1 + dft::kMaxTerms * dft::kEnergiesPerTerm)};
  };
  constexpr double kTolerance = 1.5e-5;
  const auto [precise_fock, precise_energies] = build(0);
  const auto [fock, energies] = build(kTolerance);
  EXPECT_LT(largest_difference(energies, precise_energies), 1e-12);
  EXPECT_GT(largest_difference(fock, precise_fock), 1e-11);
  EXPECT_LT(largest_difference(fock, precise_fock), kTolerance / 3);
}

/// The energy is then that of a whole build but for the square of the step.
inline void expect_vv10_to_be_extrapolated(device::Device& device) {
  dft::Method method = on_grid(1);
  method.xc = "b97m-v";
  dft::Standalone prepared(device, method, {hydrogen()});
  dft::System& system = *prepared.systems.front();
  const auto energies = [&](bool near_last) {
    const dft::FockRequest request = {.system = &system, .level = dft::Level::kFull, .near_last = near_last};
    build_fock(prepared.queue, prepared.terms, std::array{request});
    return fetch(prepared.queue.stream(), system.scalars->term_energies.data()->data(),
                 dft::kMaxTerms * dft::kEnergiesPerTerm);
  };
  energies(false);
  prepared.queue.matrices().combine(
      std::array{kernels::dft::Combination{system.density, {kernels::dft::Term{system.density.data, 1.001}}}});
  const std::vector<double> extrapolated = energies(true);
  const double error = largest_difference(extrapolated, energies(false));
  EXPECT_GT(error, 1e-12);
  EXPECT_LT(error, 5e-9);
}

inline constexpr std::int64_t kStateMemory = 1 << 20;

/// At the same geometry, and one step of a finite-difference Hessian away.
inline void expect_restart_to_save_cycles(device::Device& device, const dft::Method& method,
                                          const chem::Molecule& molecule) {
  SCOPED_TRACE(method.xc);
  dft::Engine engine(device, method, kAmpleMemory, kStateMemory);
  chem::Molecule moved = molecule;
  moved.positions_bohr[1][0] += 0.005;
  const auto cold = run_jobs(engine, {{.molecule = molecule, .outputs = {.state = true}}, {.molecule = moved}});
  ASSERT_NE(cold[0].state, nullptr) << cold[0].result.message;
  EXPECT_EQ(cold[1].state, nullptr);
  const auto warm = run_jobs(engine, {{.molecule = molecule, .start_state = cold[0].state},
                                      {.molecule = moved, .start_state = cold[0].state}});
  for (std::size_t n = 0; n < warm.size(); ++n) {
    EXPECT_NEAR(warm[n].result.energy, cold[n].result.energy, method.conv_tol) << n;
    EXPECT_LT(largest_difference(flat(warm[n].result.forces), flat(cold[n].result.forces)), std::sqrt(method.conv_tol))
        << n;
    EXPECT_LT(warm[n].result.cycles, cold[n].result.cycles) << n;
  }
}

inline void expect_restarts_to_save_cycles(device::Device& device) {
  dft::Method method = on_grid(1);
  expect_restart_to_save_cycles(device, method, water());
  method.xc = "pbe0";
  expect_restart_to_save_cycles(device, method, cation(water()));
  method.xc = "hf";
  method.basis = source_path("tests/dft/data/twinned.nw");  // Its overlap is nearly singular.
  expect_restart_to_save_cycles(device, method, hydrogen());
}

}  // namespace assay::test
