// Environments and properties on either backend, against scripts/make_environment_references.py.
#pragma once

#include <map>

#include "chem/flags.hpp"
#include "tests/dft/fixtures.hpp"

namespace assay::test {

/// By the charge of water.
inline const nlohmann::json& environment_references() {
  static const nlohmann::json cases = read_json(source_path("tests/dft/data/environments.json"));
  return cases;
}

inline dft::Method tight_pbe0(const dft::Environment& environment = {}) {
  dft::Method method = on_grid(1);
  method.xc = "pbe0";
  method.conv_tol = 1e-12;
  method.grid_response = true;
  method.stability = dft::Stability::kNone;
  method.environment = environment;
  return method;
}

/// Along a direction that moves every atom and point charge.
inline chem::Molecule nudged(chem::Molecule molecule, double length) {
  double n = 0;
  const auto move = [&](chem::Vector3& position) {
    for (double& x : position) x += length * std::sin(std::pow(++n, 2));
  };
  for (chem::Vector3& position : molecule.positions_bohr) move(position);
  for (chem::PointCharge& charge : molecule.point_charges) move(charge.position_bohr);
  return molecule;
}

inline double slope_along_nudge(const chem::MoleculeResult& result) {
  double n = 0;
  double slope = 0;
  for (const std::vector<double>& forces : {flat(result.forces), result.series[chem::Series::kPointChargeForces]}) {
    for (const double force : forces) slope -= force * std::sin(std::pow(++n, 2));
  }
  return slope;
}

inline void expect_pyscf_energy_and_its_forces(device::Device& device, const std::string& name,
                                               const dft::Environment& environment,
                                               const std::vector<chem::PointCharge>& charges = {}) {
  constexpr double kStep = 1e-4;
  for (chem::Molecule molecule : {water(), cation(water())}) {
    SCOPED_TRACE(name + " with charge " + std::to_string(molecule.charge));
    molecule.point_charges = charges;
    const auto results = evaluate(device, tight_pbe0(environment),
                                  {molecule, nudged(molecule, kStep), nudged(molecule, -kStep), hydrogen(), molecule});
    ASSERT_EQ(results[0].status, chem::Status::kConverged) << results[0].message;
    EXPECT_NEAR(results[0].energy, environment_references()[molecule.charge].at(name).get<double>(), 2e-8);
    EXPECT_NEAR(slope_along_nudge(results[0]), (results[1].energy - results[2].energy) / (2 * kStep), 1e-6);
    EXPECT_EQ(results[0].flags, "");
    EXPECT_EQ(results[4].energy, results[0].energy);
    EXPECT_EQ(results[4].forces, results[0].forces);
  }
}

inline void expect_pyscf_solvents(device::Device& device) {
  expect_pyscf_energy_and_its_forces(device, "cpcm", {"4"});
  expect_pyscf_energy_and_its_forces(device, "iefpcm", {"30", dft::SolventModel::kIntegralEquation});
  expect_pyscf_energy_and_its_forces(device, "smd", {"ethanol", dft::SolventModel::kSmd});
}

/// By default the last solve leaves a residual of 2e-5, which would put up to 9e-9 into these energies.
inline void expect_cavity_residual_to_stay_out_of_energy(device::Device& device) {
  for (const dft::SolventModel model : {dft::SolventModel::kConductor, dft::SolventModel::kIntegralEquation}) {
    dft::Method method = on_grid(1);
    method.basis = "sto-3g";
    method.environment = {"10", model};
    const chem::MoleculeResult usual = evaluate(device, method, {water_cluster(2)})[0];
    method.conv_tol = 1e-13;
    const chem::MoleculeResult tight = evaluate(device, method, {water_cluster(2)})[0];
    EXPECT_NEAR(usual.energy, tight.energy, 1e-9);
  }
}

inline void expect_pyscf_field_and_charges(device::Device& device) {
  expect_pyscf_energy_and_its_forces(device, "field", {.field = {0.004, -0.007, 0.01}});
  expect_pyscf_energy_and_its_forces(device, "charges", {}, {{{0.5, 3.5, 1.5}, 0.4}, {{-1.0, -0.5, -5.0}, -0.8}});
}

inline std::vector<chem::MoleculeResult> with_all_properties(device::Device& device, const dft::Method& method,
                                                             const std::vector<chem::Molecule>& molecules) {
  dft::Outputs outputs;
  for (std::size_t n = 0; n < chem::kPropertyNames.size(); ++n)
    outputs.properties.insert(static_cast<chem::Property>(n));
  dft::Engine engine(device, method, kAmpleMemory);
  std::vector<dft::Job> jobs;
  jobs.reserve(molecules.size());
  for (const chem::Molecule& molecule : molecules) jobs.push_back({.molecule = molecule, .outputs = outputs});
  std::vector<chem::MoleculeResult> results;
  for (dft::Finished& finished : run_jobs(engine, std::move(jobs))) results.push_back(std::move(finished.result));
  return results;
}

inline std::map<std::string, std::vector<double>> properties_of(const chem::MoleculeResult& result) {
  const auto joined = [](const auto& rows) {
    std::vector<double> values;
    for (const auto& row : rows) values.insert(values.end(), row.begin(), row.end());
    return values;
  };
  return {{"loewdin_charges", result.loewdin_charges},
          {"hirshfeld_charges", result.hirshfeld_charges},
          {"mbis_charges", result.mbis_charges},
          {"mbis_dipoles", joined(result.mbis_dipoles)},
          {"mbis_quadrupoles", joined(result.mbis_quadrupoles)},
          {"mbis_octupoles", joined(result.mbis_octupoles)},
          {"mbis_volumes", result.mbis_volumes},
          {"esp_charges", result.esp_charges},
          {"mulliken_spins", result.mulliken_spins},
          {"loewdin_spins", result.loewdin_spins},
          {"mayer_bond_orders", result.series[chem::Series::kMayerBondOrders]},
          {"wiberg_bond_orders", result.series[chem::Series::kWibergBondOrders]},
          {"quadrupole", {result.quadrupole.begin(), result.quadrupole.end()}},
          {"polarizability", {result.polarizability.begin(), result.polarizability.end()}}};
}

inline void expect_pyscf_properties(device::Device& device) {
  dft::Method method = tight_pbe0();
  method.stability = dft::Stability::kUnrestricted;
  const auto results = with_all_properties(device, method, {water(), cation(water()), hydrogen()});
  for (const int charge : {0, 1}) {
    ASSERT_EQ(results[charge].status, chem::Status::kConverged) << results[charge].message;
    for (const auto& [name, values] : properties_of(results[charge])) {
      // MBIS and the response are iterated only so far.
      const double tolerance = name.starts_with("mbis") || name == "polarizability" ? 5e-4 : 1e-5;
      EXPECT_LT(largest_difference(values, environment_references()[charge].at(name)), tolerance) << name << charge;
    }
  }
  EXPECT_EQ(properties_of(with_all_properties(device, method, {water()})[0]), properties_of(results[0]));
}

}  // namespace assay::test
