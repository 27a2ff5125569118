#include "tests/drivers/state_cases.hpp"

namespace assay::drivers {
namespace {

using namespace test;

dft::Finished run_alone(const dft::Method& method, dft::Job job) {
  dft::Engine engine(cpu(), method, kAmpleMemory);
  engine.submit(std::move(job));
  std::vector<dft::Finished> finished;
  while (finished.empty()) finished = engine.step();
  return std::move(finished.front());
}

dft::Finished refused_for_memory() {
  dft::Finished refused;
  refused.result.status = chem::Status::kFailed;
  refused.result.message = "out of memory";
  return refused;
}

TEST(Stability, EqualsPySCFsForEveryKindOfFunctional) { expect_pyscf_stability(cpu()); }
TEST(Stability, FollowsAnInstabilityThatBreaksTheSpinSymmetry) { expect_instability_to_be_followed(cpu()); }
TEST(Stability, AndTheSearchGiveTheSameBitsInAnyBatch) { expect_states_to_ignore_the_batch(cpu()); }
TEST(Flags, TheGridCountsTheElectrons) { expect_grid_to_count_electrons(cpu()); }

TEST(Stability, OnFlagsAClosedShellThatWouldBreakAndLeavesItRestricted) {
  const chem::Molecule stretched = {{1, 1}, {{0, 0, 0}, {0, 0, 5}}};
  dft::Method method = small_method("b3lyp");
  dft::Outputs with_precise_fock = {.forces = false};
  with_precise_fock.matrices.insert(chem::Matrix::kFock);
  const auto plain = label(cpu(), method, {stretched}, with_precise_fock);
  method.stability = dft::Stability::kAll;
  const auto tested = label(cpu(), method, {stretched, hydrogen()});
  EXPECT_TRUE(std::isnan(plain[0].stability));
  EXPECT_EQ(tested[0].flags, "unstable");
  EXPECT_EQ(tested[0].energy, plain[0].energy);
  EXPECT_EQ(tested[0].spin_channels, 1);
  EXPECT_TRUE(tested[0].matrices[chem::Matrix::kOrbitals].empty());
  EXPECT_GT(tested[1].stability, 0.1);
  EXPECT_EQ(tested[1].flags, "");
}

TEST(Stability, OnFailsAClosedShellThatCannotBeTested) {
  dft::Method method = small_method("pbe");
  method.stability = dft::Stability::kAll;
  SinglePoint driver({.molecule = hydrogen()}, method);
  ASSERT_EQ(driver.next_jobs({run_alone(method, driver.first_jobs().at(0))}).size(), 1U);
  EXPECT_TRUE(driver.next_jobs({refused_for_memory()}).empty());
  const chem::MoleculeResult result = driver.take_result();
  EXPECT_EQ(result.status, chem::Status::kFailed);
  EXPECT_EQ(result.message, "in the test of the spin symmetry: out of memory");
}

TEST(Stability, OnTestsTheSpinSymmetryOfTheVeryStateThatItReports) {
  dft::Method method = small_method("b3lyp");
  method.stability = dft::Stability::kAll;
  SinglePoint driver({.molecule = water()}, method);
  const dft::Finished closed_shell = run_alone(method, driver.first_jobs().at(0));
  const chem::MoleculeResult tested = run_alone(method, driver.next_jobs({closed_shell}).at(0)).result;
  EXPECT_EQ(tested.spin_channels, 2);
  EXPECT_EQ(tested.cycles, 1);
  EXPECT_NEAR(tested.energy, closed_shell.result.energy, 1e-8);
}

TEST(Stability, OnKeepsAnInstabilityAmongRestrictedStates) {
  dft::Method method = small_method("pbe");
  method.stability = dft::Stability::kAll;
  SinglePoint driver({.molecule = hydrogen()}, method);
  dft::Finished closed_shell = run_alone(method, driver.first_jobs().at(0));
  closed_shell.result.stability = 1.5 * chem::kUnstableBelow;
  dft::Finished spin_test = run_alone(method, driver.next_jobs({closed_shell}).at(0));
  spin_test.result.stability = closed_shell.result.stability / 2;  // The same rotation, on the unrestricted scale.
  EXPECT_TRUE(driver.next_jobs({spin_test}).empty());
  EXPECT_EQ(driver.take_result().flags, "unstable");
}

TEST(Stability, IsUnknownWhereNoOrbitalCanRotate) {
  const chem::MoleculeResult atom = label(cpu(), small_method("pbe"), {{{1}, {{0, 0, 0}}, 0, 2}}).front();
  EXPECT_EQ(atom.status, chem::Status::kConverged);
  EXPECT_TRUE(std::isnan(atom.stability));
}

TEST(Stability, AStateThatNoCycleIsLeftToLeaveIsFlagged) {
  dft::Method method = small_method("pbe", "def2-svp");
  method.unrestricted = true;
  method.stability = dft::Stability::kNone;
  method.max_cycles = label(cpu(), method, {singlet_methylene()}).front().cycles;
  method.stability = dft::Stability::kUnrestricted;
  EXPECT_EQ(label(cpu(), method, {singlet_methylene()}).front().flags, "unstable");
}

// The SCF first ends on two ions, and leaves them for the covalent state, whose two orbitals have one energy.
TEST(Stability, AStateThatWasLeftHasNoPartInTheResult) {
  dft::Outputs outputs;
  outputs.matrices.insert(chem::Matrix::kInitialFock);
  outputs.matrices.insert(chem::Matrix::kOrbitalEnergies);
  const chem::Molecule apart = {{1, 1}, {{0, 0, 0}, {0, 0, 18.9}}};
  const chem::MoleculeResult result = label(cpu(), small_method("pbe"), {apart}, outputs).front();
  EXPECT_NEAR(result.homo, result.matrices[chem::Matrix::kOrbitalEnergies].at(0), 1e-6);
  EXPECT_NEAR(result.lumo, result.matrices[chem::Matrix::kOrbitalEnergies].at(1), 1e-6);
  EXPECT_EQ(result.flags, "");
  EXPECT_EQ(result.matrices[chem::Matrix::kInitialFock].size(), 4U);
}

// With exact exchange, the hole of two distant atoms is stable on either.
TEST(Search, FindsBothPlacesOfAHoleAndKeepsTheLower) {
  const chem::Molecule pair = {{2, 10}, {{0, 0, 0}, {0, 0, 12}}, 1, 2};
  dft::Method method = small_method("hf", "def2-svp");
  method.search = 8;
  dft::Outputs outputs = {.forces = false};
  outputs.matrices.insert(chem::Matrix::kInitialFock);
  const chem::MoleculeResult result = label(cpu(), method, {pair}, outputs).front();
  EXPECT_NEAR(result.mulliken_charges.at(1), 1, 0.01);
  EXPECT_EQ(result.states_found, 2);
  EXPECT_NEAR(result.next_state, 0.14, 0.02) << "the difference of the ionisation energies";
  EXPECT_EQ(std::ssize(result.matrices[chem::Matrix::kInitialFock]), 2 * result.nao * result.nao);
}

TEST(Search, FailsIfAStartCannotBeginButNotIfOneGoesAstray) {
  dft::Method method = small_method("pbe");
  method.search = 2;
  for (const int cycles : {0, 5}) {
    SinglePoint driver({.molecule = hydrogen()}, method);
    ASSERT_EQ(driver.next_jobs({run_alone(method, driver.first_jobs().at(0))}).size(), 1U);
    dft::Finished failed = refused_for_memory();
    failed.result.cycles = cycles;
    EXPECT_TRUE(driver.next_jobs({failed}).empty());
    EXPECT_EQ(driver.take_result().status, cycles == 0 ? chem::Status::kFailed : chem::Status::kConverged);
  }
}

TEST(Search, TakesAtomsWithoutBetaElectronsOrVirtualOrbitals) {
  dft::Method method = small_method("pbe");
  const std::vector<chem::Molecule> atoms = {{{1}, {{0, 0, 0}}, 0, 2}, {{2}, {{0, 0, 0}}}};
  const auto plain = label(cpu(), method, atoms);
  method.search = 5;
  method.stability = dft::Stability::kAll;
  const auto searched = label(cpu(), method, atoms);
  for (std::size_t n = 0; n < atoms.size(); ++n) {
    EXPECT_NEAR(searched[n].energy, plain[n].energy, 1e-10) << searched[n].message;
    EXPECT_EQ(searched[n].states_found, 1);
  }
}

TEST(Search, PassesOnWhyAMoleculeIsInvalid) {
  dft::Method method = small_method("pbe");
  method.search = 8;
  chem::Molecule wrong = hydrogen();
  wrong.multiplicity = 2;
  EXPECT_EQ(label(cpu(), method, {wrong}).front().status, chem::Status::kInvalid);
}

TEST(Flags, GadoliniumCollapsesIntoItsPotentialAndLutetiumDoesNot) {
  dft::Method method = small_method("lda,vwn", "def2-svp");
  method.grid_level = 0;
  method.conv_tol = 1e-4;
  method.stability = dft::Stability::kNone;
  const auto ions = label(cpu(), method, {{{64}, {{0, 0, 0}}, 3, 8}, {{71}, {{0, 0, 0}}, 3, 1}});
  EXPECT_TRUE(has_flag(ions[0], chem::Flag::kCollapsedCore)) << ions[0].message;
  EXPECT_EQ(ions[1].status, chem::Status::kConverged);
  EXPECT_FALSE(has_flag(ions[1], chem::Flag::kCollapsedCore));
}

}  // namespace
}  // namespace assay::drivers
