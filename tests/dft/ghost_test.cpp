// Ghost atoms against PySCF: PBE0/def2-SVP fitted in def2-universal-jkfit, on grid level 1 with its response.
#include "chem/elements.hpp"
#include "tests/dft/fixtures.hpp"

namespace assay::dft {
namespace {

using namespace test;

chem::Molecule in_bohr(chem::Molecule molecule) {
  for (chem::Vector3& position : molecule.positions_bohr) {
    for (double& x : position) x /= chem::kAngstromPerBohr;
  }
  return molecule;
}

TEST(Ghosts, HaveFunctionsButNoNucleusOrCorePotential) {
  Method method = on_grid(1);
  method.xc = "pbe0";
  method.grid_response = true;
  method.conv_tol = 1e-11;
  Engine engine(cpu(), method, kAmpleMemory);
  const auto answers = run_jobs(
      engine, {{.molecule = in_bohr({{chem::ghost_of(53), 9, 1}, {{1.0, 2.6, 0.4}, {0, 0, 0}, {0.3, 0.2, 0.85}}})},
               {.molecule = in_bohr({{53, chem::ghost_of(8), 1}, {{0, 0, 0}, {1.0, 2.6, 0.4}, {0.4, 0.3, 1.52}}})}});
  const chem::MoleculeResult& first = answers[0].result;
  EXPECT_NEAR(first.energy, -100.263147472, 1e-8);
  EXPECT_NEAR(first.forces.at(0)[1], -0.002122217, 1e-6);
  EXPECT_NEAR(first.forces.at(1)[2], 0.003006353, 1e-6);
  EXPECT_NEAR(first.mulliken_charges.at(0), -0.0365871, 1e-5);
  EXPECT_NEAR(first.dipole[1], 0.1042188, 1e-5);
  EXPECT_NEAR(answers[1].result.energy, -298.306713379, 1e-8);
  EXPECT_NEAR(answers[1].result.forces.at(1)[1], -0.000038029, 1e-6);
}

TEST(Ghosts, TakeNoPartInBreakingTheSymmetry) {
  Method method = on_grid(0);
  method.unrestricted = true;
  Engine engine(cpu(), method, kAmpleMemory);
  const chem::Molecule stretched = {{1, chem::ghost_of(1), 1}, {{0, 0, 0}, {0, 0, 3.5}, {0, 0, 7}}};
  EXPECT_GT(run_jobs(engine, {{.molecule = stretched}})[0].result.spin_squared, 0.9);
}

}  // namespace
}  // namespace assay::dft
