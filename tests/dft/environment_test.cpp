#include <numeric>

#include "chem/elements.hpp"
#include "tests/dft/environment_cases.hpp"

namespace assay::dft {
namespace {

using namespace test;

TEST(Environments, SolventsMatchPyscfAndTheirForcesTheEnergy) { expect_pyscf_solvents(cpu()); }
TEST(Environments, TheCavitysResidualStaysOutOfTheEnergy) { expect_cavity_residual_to_stay_out_of_energy(cpu()); }
TEST(Environments, FieldAndChargesMatchPyscfAndTheirForcesTheEnergy) { expect_pyscf_field_and_charges(cpu()); }

TEST(Environments, AllTogetherHaveTheForcesOfTheirEnergy) {
  chem::Molecule molecule = {{53, 1, chem::ghost_of(2)}, {{0, 0, 0}, {1.1, 1.9, 2.0}, {-3, 1, 1}}};
  molecule.point_charges = {{{4, -5, 1}, 0.5}};
  const auto results = evaluate(cpu(), tight_pbe0({"water", SolventModel::kIntegralEquation, {0.003, 0, -0.002}}),
                                {molecule, nudged(molecule, 2e-4), nudged(molecule, -2e-4)});
  EXPECT_NEAR(slope_along_nudge(results[0]), (results[1].energy - results[2].energy) / 4e-4, 1e-6);
}

// The coarse cycles converge at once, so the first solve on the full cavity is also the last.
TEST(Environments, ALoneIonsEnergyIsFreeOfRounding) {
  const chem::Molecule fluoride = {{9}, {{0, 0, 0}}, -1};
  dft::Method method = on_grid(1);
  method.basis = "sto-3g";
  method.environment = {"water", SolventModel::kSmd};
  const double usual = evaluate(cpu(), method, {fluoride})[0].energy;
  method.conv_tol = 1e-13;
  EXPECT_NEAR(usual, evaluate(cpu(), method, {fluoride})[0].energy, Method().conv_tol);
}

TEST(Environments, AnIonHasBornsEnergy) {
  const chem::Molecule sodium = {{11}, {{1, 2, 3}}, 1};
  const double born = -0.5 * (1 - 1 / 20.0) * chem::kAngstromPerBohr / (1.2 * 2.27);
  const double in_gas = evaluate(cpu(), tight_pbe0(), {sodium})[0].energy;
  for (const SolventModel model : {SolventModel::kConductor, SolventModel::kIntegralEquation})
    EXPECT_NEAR(evaluate(cpu(), tight_pbe0({"20", model}), {sodium})[0].energy - in_gas, born, 2e-5);
}

TEST(Environments, AnElementWithoutARadiusCostsOnlyItsMolecule) {
  const auto results = evaluate(cpu(), tight_pbe0({"water"}), {{{26}, {{0, 0, 0}}, 0, 5}, hydrogen()});
  EXPECT_EQ(results[0].status, chem::Status::kInvalid);
  EXPECT_TRUE(results[0].message.starts_with("Fe has no van der Waals radius")) << results[0].message;
  EXPECT_EQ(results[1].status, chem::Status::kConverged);
}

TEST(Properties, MatchPyscfInAnyBatch) { expect_pyscf_properties(cpu()); }

TEST(Properties, ChargesAddUpWithCoresGhostsAndADependentBasis) {
  const auto expect_total = [](const Method& method, const chem::Molecule& molecule) {
    const chem::MoleculeResult result = with_all_properties(cpu(), method, {molecule})[0];
    EXPECT_FALSE(chem::has_flag(result, chem::Flag::kPropertyMissing));
    for (const auto& [name, values] : properties_of(result)) {
      if (!name.ends_with("charges")) continue;
      EXPECT_EQ(values.size(), molecule.numbers.size()) << name;
      EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0), molecule.charge, 1e-3) << name;
    }
  };
  Method method = on_grid(2);
  expect_total(method, {{53, 1, chem::ghost_of(2)}, {{0, 0, 0}, {1.1, 1.9, 2.0}, {-3, 1, 1}}});
  expect_total(method, {{11}, {{0, 0, 0}}, 1});
  expect_total(method, {{8, 1}, {{0, 0, 0}, {0, 0, 1.83}}, 0, 2});
  method.basis = source_path("tests/dft/data/twinned.nw");
  expect_total(method, hydrogen());
  method.basis = "sto-3g";
  expect_total(method, {{1}, {{0, 0, 0}}, 0, 2});
}

TEST(Properties, ThePolarisabilityIncludesTheSolventsResponse) {
  const auto dipole_in = [](double field) {
    return evaluate(cpu(), tight_pbe0({"10", SolventModel::kConductor, {0, 0, field}}), {hydrogen()})[0].dipole;
  };
  const auto polarizability = with_all_properties(cpu(), tight_pbe0({"10"}), {hydrogen()})[0].polarizability;
  const chem::Vector3 up = dipole_in(1e-3);
  const chem::Vector3 down = dipole_in(-1e-3);
  for (std::size_t axis = 0; axis < 3; ++axis)
    EXPECT_NEAR(polarizability.at(6 + axis), (up.at(axis) - down.at(axis)) / 2e-3, 1e-3);
}

TEST(Properties, ThePolarisabilityOfAnUntestedSaddlePointIsFlagged) {
  Method method;
  method.xc = "hf";
  method.basis = "6-31g";
  Outputs outputs;
  outputs.properties.insert(chem::Property::kPolarizability);
  const auto result_of = [&](const chem::Molecule& molecule) {
    Engine engine(cpu(), resolve(method), kAmpleMemory);
    return run_jobs(engine, {{.molecule = molecule, .outputs = outputs}}).front().result;
  };
  const chem::MoleculeResult saddle = result_of({{6, 6}, {{0, 0, 0}, {0, 0, 1.25 / chem::kAngstromPerBohr}}});
  EXPECT_LT(saddle.polarizability[0], 0);
  EXPECT_TRUE(chem::has_flag(saddle, chem::Flag::kUnstable));
  const chem::MoleculeResult minimum = result_of(hydrogen());
  EXPECT_EQ(minimum.flags, "");
  EXPECT_TRUE(std::isnan(minimum.stability));
}

TEST(Properties, ThePolarisabilityInASolventKeepsTheSymmetry) {
  Method method = on_grid(1);
  method.environment.solvent = "water";
  Job job = {.molecule = {{8, 1, 1}, {{0, 0, 0.22}, {0, 1.43, -0.89}, {0, -1.43, -0.89}}}};
  job.outputs.properties.insert(chem::Property::kPolarizability);
  Engine engine(cpu(), resolve(method), kAmpleMemory);
  const chem::MoleculeResult result = run_jobs(engine, {job}).front().result;
  EXPECT_GT(result.polarizability[4], 5);
  for (const int off_diagonal : {1, 2, 5}) EXPECT_NEAR(result.polarizability.at(off_diagonal), 0, 1e-4);
}

TEST(Properties, APartitionNeedsAGrid) {
  Method method;
  method.xc = "hf";
  EXPECT_EQ(with_all_properties(cpu(), method, {hydrogen()})[0].status, chem::Status::kInvalid);
}

}  // namespace
}  // namespace assay::dft
