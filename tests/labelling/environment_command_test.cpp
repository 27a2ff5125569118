// Solvents, fields, point charges, properties and Molden files, as the commands offer them.
#include <nlohmann/json.hpp>

#include "tests/dataset/helpers.hpp"

namespace assay::labelling {
namespace {

class EnvironmentCommand : public testing::Test {
 protected:
  using Words = std::vector<std::string>;

  [[nodiscard]] test::Outcome run(Words options, const char* command = "dft") const {
    options.insert(options.begin(),
                   {command, input, "-o", output, "--basis", basis, "--grid-level", "1", "--device", "cpu"});
    return test::run_assay(options, {.environment = {"OMP_NUM_THREADS=1"}});
  }

  [[nodiscard]] chem::MoleculeResult result() const {
    return dataset::read_results(output).entries.at(0).result.value_or(chem::MoleculeResult());
  }

  [[nodiscard]] std::string converted(const std::string& name) const {
    const test::Outcome outcome = test::run_assay({"convert", output, "-o", folder / name});
    return outcome.exit_code == 0 ? outcome.err + test::read_file(folder / name) : outcome.err;
  }

  test::ScratchFolder folder;
  std::string input = folder.write("in.xyz", "2\n\nH 0 0 0\nH 0 0 0.8\n");
  std::string output = folder / "out.h5";
  std::string basis = "sto-3g";
};

TEST_F(EnvironmentCommand, BadSettingsAreRefusedBeforeAnyWork) {
  for (const auto& [options, cause] : std::vector<std::pair<Words, std::string>>{
           {{"--solvent", "watre"}, "did you mean 'water'"},
           {{"--solvent", "4", "--solvent-model", "smd"}, "smd needs a solvent's name"},
           {{"--solvent-model", "cpcm"}, "--solvent-model needs a solvent"},
           {{"--field", "0,nan,0"}, "--field: nan"},
           {{"--field", "0,0"}, "not three numbers"},
           {{"--field", "0,0,0.01", "--properties", "hessian"}, "moved and turned"},
           {{"--properties", "hirschfeld"}, "did you mean 'hirshfeld'"},
           {{"--properties", "resp"}, "there are loewdin"},
           {{"--properties", "mbis", "--xc", "hf"}, "need the grid"}}) {
    const test::Outcome outcome = run(options);
    EXPECT_EQ(outcome.exit_code, 2) << cause;
    EXPECT_TRUE(test::mentions(outcome.err, cause));
  }
}

TEST_F(EnvironmentCommand, ARunContinuesOnlyWithTheSameSettings) {
  ASSERT_EQ(run({"--solvent", "H2O", "--field", "-0.01,0,0", "--properties", "Polarisability,lowdin"}).exit_code, 0);
  const Words same = {"--solvent", "water",      "--solvent-model", "C-PCM",
                      "--field",   "-1e-2,-0,0", "--properties",    "loewdin,polarizability"};
  EXPECT_EQ(run(same).exit_code, 0);
  for (const auto& [place, value, cause] : {std::tuple{1, "dmso", "solvent water, not"},
                                            {3, "smd", "solvent_model cpcm, not smd"},
                                            {5, "0,0,0", "field -0.01,0,0, not none"},
                                            {7, "loewdin", "properties loewdin,polarizability, not loewdin"}}) {
    Words other = same;
    other.at(place) = value;
    other.emplace_back("--append");
    EXPECT_TRUE(test::mentions(run(other).err, cause));
  }
  EXPECT_TRUE(test::mentions(converted("out.xyz"), "implicit_solvent=cpcm/water field_au=\"-0.01 0 0\""));
}

TEST_F(EnvironmentCommand, ThePropertiesOfAnEarlierRunDoNotPassForNewOnes) {
  ASSERT_EQ(run({"--solvent", "water", "--properties", "loewdin,bond_orders,quadrupole"}).exit_code, 0);
  EXPECT_TRUE(test::mentions(converted("first.xyz"), ":loewdin_charges:"));
  input = folder / "first.xyz";
  ASSERT_EQ(run({"--overwrite"}).exit_code, 0);
  for (const std::string file : {"second.xyz", "second.db"}) {
    const std::string text = converted(file);
    for (const std::string name : {"loewdin_charges", "mayer_bond_orders", "quadrupole"})
      EXPECT_TRUE(test::mentions(text, "input_" + name)) << file;
  }
  input = folder.write("other.xyz", "2\nquadrupole=7\nH 0 0 0\nH 0 0 0.8\n");
  ASSERT_EQ(run({"--overwrite"}).exit_code, 0);
  EXPECT_TRUE(test::mentions(converted("third.xyz"), " quadrupole=7"));
}

TEST_F(EnvironmentCommand, AnOptimisationInASolventEndsWithTheProperties) {
  const Words options = {"--solvent",  "water", "--properties", "bond_orders,quadrupole",
                         "--conv-tol", "1e-13", "--overwrite"};
  Words with_hessian = options;
  with_hessian.emplace_back("--frequencies");
  ASSERT_EQ(run(with_hessian, "optimize").exit_code, 0);
  const chem::MoleculeResult optimised = result();
  EXPECT_EQ(optimised.series[chem::Series::kFrequencies].size(), 1);
  EXPECT_NEAR(optimised.series[chem::Series::kMayerBondOrders].at(1), 1, 1e-9);
  EXPECT_TRUE(test::mentions(converted("final.xyz"), ":mayer_bond_orders:R:2:wiberg_bond_orders:R:2"));
  input = folder / "final.xyz";
  ASSERT_EQ(run(options).exit_code, 0);
  EXPECT_NEAR(result().energy, optimised.energy, 1e-8);
  EXPECT_NEAR(result().quadrupole[8], optimised.quadrupole[8], 1e-6);
}

TEST_F(EnvironmentCommand, PointChargesHaveForcesButCannotBeOptimisedAmong) {
  input = folder.write(
      "in.xyz",
      "2\npoint_charges=\"0 0 3 1\"\nH 0 0 0\nH 0 0 0.8\n2\npoint_charges=\"0 0 0.8 1\"\nH 0 0 0\nH 0 0 0.8\n");
  EXPECT_TRUE(test::mentions(run({"--grid-response"}).out, "point charge 1 is on the nucleus of atom 2"));
  const chem::MoleculeResult found = result();
  const double on_charge = found.series[chem::Series::kPointChargeForces].at(2);
  EXPECT_GT(std::abs(on_charge), 1e-5);
  EXPECT_NEAR(found.forces[0][2] + found.forces[1][2] + on_charge, 0, 1e-8);
  for (const char* name : {"out.xyz", "out.csv", "out.db"})
    EXPECT_TRUE(test::mentions(converted(name), "point_charge_forces")) << name;
  EXPECT_TRUE(test::mentions(run({"--overwrite"}, "optimize").out, "among point charges"));
}

TEST_F(EnvironmentCommand, TheDryRunCountsTheirMemory) {
  const auto bytes = [&](Words options) {
    options.insert(options.end(), {"--dry-run", "--json", folder / "dry.json"});
    EXPECT_EQ(run(options).exit_code, 0);
    return test::read_json(folder / "dry.json")["dry_run"]["least_memory_bytes"].get<std::int64_t>();
  };
  const std::int64_t plain = bytes({});
  EXPECT_GT(bytes({"--solvent", "water"}), plain + (1 << 18));
  EXPECT_GT(bytes({"--properties", "mbis,esp"}), plain);
}

TEST_F(EnvironmentCommand, AMoldenFileIsTheSameForEveryOrbitalOrder) {
  basis = test::source_path("tests/dft/data/up_to_g.nw");
  input = folder.write("in.xyz", "2\n\nH 0 0 0\n@H 0.3 0.5 0.7\n");
  ASSERT_EQ(run({"--save", "orbitals,orbital_energies"}).exit_code, 0);
  const std::string text = converted("out.molden");
  EXPECT_TRUE(test::mentions(text, "ghost-H 2 0 "));
  EXPECT_TRUE(test::mentions(text, " g 1 1.00\n  1.40000000000000e+00  1.00000000000000e+00\n"));
  EXPECT_TRUE(test::mentions(text, "Spin= Alpha\n Occup= 1.0"));
  EXPECT_EQ(text.find("Spin= Beta\n Occup= 1.0"), std::string::npos);
  for (const char* order : {"orca", "e3nn"}) {
    ASSERT_EQ(run({"--save", "orbitals,orbital_energies", "--orbital-order", order, "--overwrite"}).exit_code, 0);
    EXPECT_TRUE(converted("out.molden") == text) << order;
  }
}

TEST_F(EnvironmentCommand, AMoldenFileTakesOneMoleculeWithOrbitals) {
  input = folder.write("in.xyz", dataset::hydrogens(2));
  ASSERT_EQ(run({}).exit_code, 0);
  EXPECT_TRUE(test::mentions(converted("out.molden"), "--save orbitals"));
  ASSERT_EQ(run({"--save", "orbitals", "--overwrite"}).exit_code, 0);
  EXPECT_TRUE(test::mentions(converted("out.molden"), "--index"));
  const auto chosen = [&](const char* index) {
    return test::run_assay({"convert", output, "-o", folder / "out.molden", "--index", index});
  };
  EXPECT_EQ(chosen("2").exit_code, 2);
  EXPECT_TRUE(test::mentions(chosen("1").err, "orbital_energies were not saved"));
  EXPECT_TRUE(test::mentions(test::read_file(folder / "out.molden"), " 1.32299"));  // 0.7001 angstrom.
}

}  // namespace
}  // namespace assay::labelling
