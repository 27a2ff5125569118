#include "chem/elements.hpp"
#include "chem/validation.hpp"
#include "tests/dataset/helpers.hpp"

namespace assay::dataset {
namespace {

using State = std::pair<int, int>;

struct StateCase {
  std::string text;
  State state;
  std::string warning{};
};

/// O2, with a value for each atom in a further column if `first` is given.
std::string dioxygen(const std::string& comment, const std::string& first = "", const std::string& second = "") {
  return "2\n" + comment + "\nO 0 0 0 " + first + "\nO 0 0 1.2 " + second + "\n";
}

std::string with_column(const std::string& column) { return "Properties=species:S:1:pos:R:3:" + column; }

class ChargeAndSpin : public testing::Test {
 protected:
  void expect_states(const std::vector<StateCase>& cases, const ReadOptions& options = {}) const {
    for (const auto& [text, state, warning] : cases) {
      SCOPED_TRACE(text);
      const Read read = read_all({folder.write("in.xyz", text)}, options);
      EXPECT_EQ(State(read.entries.at(0).charge, read.entries.at(0).multiplicity), state);
      EXPECT_EQ(read.warnings.empty(), warning.empty()) << read.warnings;
      EXPECT_TRUE(mentions(read.warnings, warning));
    }
  }

  test::ScratchFolder folder;
};

TEST_F(ChargeAndSpin, AreReadFromTheUsualKeysAndComments) {
  for (const char* comment :
       {"chrg=-2 uhf=2", "Total_Charge_e=-2.0 n_unpaired=2", "net-charge=2- Spin_Mult=3", "name=o2,charge=-2,mult=3",
        "name=o2; charge=-2; mult=3;", "charge=-2:mult=3", "name=o2|charge=-2|mult=3", "charge: -2, multiplicity: 3",
        "energy=1,charge:-2,mult:3", "Charge = -2 Multiplicity = 3", "peroxide (charge -2, unpaired electrons 2)",
        R"({"charge": -2, "multiplicity": 3})", "-2 3", " -2,\t3 ", "smiles=[O-][O-] magmom=-1.98",
        "[O-][O-] spin multiplicity: 3", "CSD_code = A | q = -2 | S = 1"}) {
    expect_states({{dioxygen(comment), {-2, 3}}});
  }
}

TEST_F(ChargeAndSpin, AreTheSumsOfAsesArrays) {
  expect_states(
      {{dioxygen(with_column("initial_magmoms:R:1"), "1", "1"), {0, 3}},
       {dioxygen(with_column("initial_magmoms:R:1"), "1", "-1"), {0, 1}},
       {dioxygen(with_column("initial_magmoms:R:3"), "0 0.6 -0.8", "0 0.6 -0.8"), {0, 3}},
       {dioxygen(with_column("initial_charges:R:1"), "-0.499", "-0.499"), {-1, 2}},
       {dioxygen(with_column("initial_magmoms:R:1 charge=1"), "0", "0"), {1, 2}},
       {dioxygen(with_column("initial_magmoms:R:1 charge=1"), "1", "1"), {1, 2}, "impossible with the charge 1"},
       {dioxygen(with_column("initial_charges:R:1"), "0.2", "0.2"), {0, 1}, "initial_charges' is '0.4'"},
       {dioxygen(with_column("charges:R:1"), "0.5", "0.5"), {0, 1}, "'charges' among the per-atom arrays"}});
}

TEST_F(ChargeAndSpin, WhatIsNotUnderstoodIsNamed) {
  expect_states({{dioxygen("charge_state=-1"), {0, 1}, "in.xyz:1: 'charge_state' is '-1'"},
                 {dioxygen("spin_state=triplet"), {0, 1}, "'spin_state'"},
                 {dioxygen("q=-1"), {0, 1}, "'q'"},
                 {dioxygen("uhf=T"), {0, 1}, "'uhf'"},
                 {dioxygen("chrg=0.5"), {0, 1}, "'chrg'"},
                 {dioxygen("triplet oxygen"), {0, 1}, "'triplet' in the comment"},
                 {dioxygen("-1 charge 2 unpaired"), {0, 1}, "'charge' in the comment"},
                 {dioxygen("12 500"), {0, 1}, "may give a charge"},
                 {dioxygen("1 1"), {0, 1}, "may give a charge"},
                 {dioxygen("smiles=C[O-]"), {0, 1}, "no SMILES of these atoms"},
                 {dioxygen("charges=\"0.1 -0.1\" S=49.03 spin_squared=0.0 dipole=0 0 3"), {0, 1}},
                 {dioxygen("[Fe(O2)]2+ fragment"), {0, 1}}});
}

TEST_F(ChargeAndSpin, TheFirstKeysWinWithAWarning) {
  expect_states({{dioxygen("chrg=-1 charge=0"), {0, 1}, "chrg gives the charge -1, but the file's charge gives 0"},
                 {dioxygen("uhf=2 mult=1"), {0, 1}, "uhf gives the multiplicity 3"},
                 {dioxygen("smiles=[O-][O] chrg=1"), {1, 2}, "smiles gives the charge -1"}});
}

TEST_F(ChargeAndSpin, XtbsFilesYieldToKeysAndOptions) {
  std::ignore = folder.write(".CHRG", "\xEF\xBB\xBF+2\r\n");
  std::ignore = folder.write(".UHF", "2");
  expect_states({{dioxygen(""), {2, 3}},
                 {dioxygen("") + dioxygen(""), {2, 3}, "applies to all its molecules"},
                 {dioxygen("charge=0"), {0, 3}, ".CHRG gives the charge 2"}});
  ReadOptions options;
  options.charge = -2;
  expect_states({{dioxygen("smiles=O=O"), {-2, 3}, "--charge gives -2"}}, options);
  std::ignore = folder.write(".UHF", "two");
  expect_states({{dioxygen(""), {2, 1}, "'.UHF' is 'two'"}});
}

TEST_F(ChargeAndSpin, ALoneNeutralAtomIsInItsGroundState) {
  for (const auto& [symbol, multiplicity] : std::vector<std::pair<std::string, int>>{
           {"H", 2}, {"C", 3}, {"N", 4}, {"O", 3}, {"S", 3}, {"Cr", 7}, {"Fe", 5}, {"Pd", 1}, {"Gd", 9}, {"Pt", 3}}) {
    expect_states({{"1\n\n" + symbol + " 0 0 0\n", {0, multiplicity}}});
  }
  expect_states({{"1\nmult=1\nC 0 0 0\n", {0, 1}}, {"1\ncharge=-2\nO 0 0 0\n", {-2, 1}}});
  for (int z = 1; z <= chem::kLastElement; ++z) EXPECT_EQ((z + chem::default_multiplicity({{z}, {}})) % 2, 1) << z;
}

TEST_F(ChargeAndSpin, TheSummaryCountsWhatWasAssumed) {
  const std::string input =
      folder.write("in.xyz", dioxygen("0 3") + dioxygen("") + dioxygen("charge=1") + dioxygen("uhf=2"));
  const auto outcome = test::run_assay({"convert", input, "-o", folder / "out.h5"});
  EXPECT_TRUE(mentions(outcome.out, "the charge of 2 molecules and the spin of 2; open shells among them: 2"));
  EXPECT_EQ(Store(store_options(input, folder / "run.h5")).assumed().open_shells, 2);
}

}  // namespace
}  // namespace assay::dataset
