// The files in fixtures/formats come from scripts/make_format_fixtures.py.
#include <cmath>
#include <numbers>

#include "chem/elements.hpp"
#include "dataset/limits.hpp"
#include "tests/dataset/helpers.hpp"
#include "tests/dataset/typed_inputs.hpp"
#include "tests/support/utf16.hpp"

namespace assay::dataset {
namespace {

using State = std::pair<int, int>;
using Faults = std::vector<std::pair<std::string, std::string>>;

State charge_and_spin_of(const Entry& entry) { return {entry.charge, entry.multiplicity}; }

Read read_typed(const std::string& text, const std::string& name = "in") {
  const test::ScratchFolder folder;
  return read_all({folder.write(name, text)});
}

std::string written(const std::string& name) { return test::read_file(fixture("formats/" + name)); }

std::string edited(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

void expect_refusals(const std::string& name, const Faults& faults) {
  for (const auto& [text, cause] : faults)
    EXPECT_TRUE(refuses([&, &content = text] { read_typed(content, name); }, cause));
}

/// A molfile of lone atoms, given by the rest of their lines after the coordinates.
std::string molfile(const std::vector<std::string>& atoms, const std::string& rest) {
  std::string text = "\n\n\n  " + std::to_string(atoms.size()) + "  0  0  0  0  0  0  0  0  0999 V2000\n";
  for (std::size_t i = 0; i < atoms.size(); ++i)
    text += "-1000.0000-1000.0000    " + std::to_string(i) + ".0000 " + atoms[i] + "\n";
  return text + rest;
}

TEST(Sdf, RdkitsChargesRadicalsAndFieldsAreReadInBothVersions) {
  const std::vector<State> states = {{1, 1}, {0, 1}, {0, 2}, {0, 3}, {-2, 1}, {0, 1}, {0, 1}};
  const Read v2000 = read_typed(written("v2000.sdf"));
  const Read v3000 = read_typed(written("v3000.sdf"));
  EXPECT_EQ(v2000.warnings + v3000.warnings, "");
  ASSERT_EQ(v2000.entries.size(), states.size());
  ASSERT_EQ(v3000.entries.size(), states.size());
  for (std::size_t i = 0; i < states.size(); ++i) {
    EXPECT_EQ(charge_and_spin_of(v2000.entries[i]), states[i]);
    EXPECT_EQ(charge_and_spin_of(v3000.entries[i]), states[i]);
    EXPECT_EQ(v2000.entries[i].numbers, v3000.entries[i].numbers);
    EXPECT_NEAR(v2000.entries[i].positions_angstrom.back()[1], v3000.entries[i].positions_angstrom.back()[1], 1e-4);
    EXPECT_EQ(v3000.entries[i].extra, "note=\"two lines\"");
  }
  EXPECT_EQ(v2000.entries[4].name + v2000.entries[5].name, "2244in-5");
  EXPECT_EQ(v2000.entries[6].numbers.size(), 104);
}

TEST(Sdf, ANumberAsTitleDoesNotMakeItXyz) {
  EXPECT_EQ(read_typed(edited(written("hydronium.sdf"), "hydronium", "4")).entries.at(0).name, "4");
}

TEST(Sdf, PropertyLinesSupersedeTheAtomBlockAndDataFieldsBoth) {
  const std::vector<std::string> atoms = {"O   0  5", "H   0  4"};
  EXPECT_EQ(charge_and_spin_of(read_typed(molfile(atoms, "M  END\n")).entries.at(0)), State(-1, 2));
  EXPECT_EQ(charge_and_spin_of(read_typed(molfile(atoms, "M  CHG  1   2   1\nM  END\n")).entries.at(0)), State(1, 1));
  const std::string diradical = molfile({"O", "H"}, "M  RAD  2   1   2   2   2\nM  END\n");
  EXPECT_EQ(read_typed(diradical).entries.at(0).multiplicity, 3);
  EXPECT_TRUE(mentions(read_typed(diradical).warnings, "taken as parallel"));
  const Read stated = read_typed(diradical + "> <Multiplicity>\n1\n\n> <CHARGE>\n-1\n\n$$$$\n");
  EXPECT_EQ(charge_and_spin_of(stated.entries.at(0)), State(-1, 1));
  EXPECT_TRUE(mentions(stated.warnings, "the formal charges add up to 0"));
}

TEST(Sdf, ALineOfV3000MayGoOn) {
  const std::string text = edited(written("v3000.sdf"), " CHG=1", " CH-\nM  V30 G=2");
  EXPECT_EQ(read_typed(text).entries.at(0).charge, 2);
}

TEST(Sdf, MissingHydrogensAndDrawingsDoNotPassSilently) {
  EXPECT_TRUE(refuses([] { read_typed(written("implicit.mol")); }, "in:1: the bonds of atom 1 (C) imply hydrogen"));
  EXPECT_TRUE(
      mentions(read_typed(edited(written("v2000.sdf"), "1  2  2  0", "1  2  1  0")).warnings, "imply hydrogen"));
  EXPECT_TRUE(mentions(read_typed(written("drawing.mol")).warnings, "marked as 2D"));
}

TEST(Sdf, FaultsAreRefusedWithTheirLine) {
  const std::string good = written("hydronium.sdf");
  expect_refusals("in.sdf", {{good.substr(0, good.find("M  CHG")), "the file ends before M  END"},
                             {edited(good, "$$$$\n", ""), "the last one has no $$$$"},
                             {edited(good, "  4  3", "  5  3"), "line 9: expected an element, found '0'"},
                             {edited(good, "  4  3", "  3  3"), "line 8: there are more atoms"},
                             {edited(good, " O  ", " R# "), "line 5: 'R#' is not an element"},
                             {edited(good, "CHG  1   1", "CHG  1   9"), "there is no atom '9'"},
                             {edited(good, "CHG  1", "CHG  2"), "as many pairs"},
                             {edited(written("v3000.sdf"), "COUNTS 5", "COUNTS 10001"), "the limit of 10000"},
                             {edited(written("v3000.sdf"), "COUNTS 5", "COUNTS 6"), "but COUNTS says 6"}});
}

TEST(Mol2, TheChargeIsTheFormalOneOrTheSumOfThePartialOnes) {
  const std::string good = kHydroxideMol2;
  const Read read = read_typed(good + good);
  ASSERT_EQ(read.entries.size(), 2);
  EXPECT_EQ(read.entries[1].name, "hydroxide");
  EXPECT_EQ(read.entries[1].numbers, (std::vector{8, 1}));
  EXPECT_EQ(read.entries[1].positions_angstrom[1][2], 0.97);
  EXPECT_EQ(read.entries[1].charge, -1);
  EXPECT_EQ(read.entries[1].atom_arrays.back().numbers, (std::vector{-1.1001, 0.1}));
  EXPECT_EQ(read_typed(good + "@<TRIPOS>UNITY_ATOM_ATTR\n1 1\ncharge 1\n").entries.at(0).charge, 1);
  EXPECT_TRUE(mentions(read_typed(edited(good, "-1.1001", "-0.5")).warnings, "add up to -0.40"));
}

TEST(Mol2, AForceFieldsTypeIsNotTakenForAMetal) {
  for (const auto& [type, z] : std::vector<std::pair<std::string, int>>{
           {"ca", 6}, {"os", 8}, {"na", 7}, {"cl", 17}, {"CT", 6}, {"Na", 11}, {"ZN", 30}, {"Co.oh", 27}}) {
    EXPECT_EQ(read_typed(edited(kHydroxideMol2, "O.3", type)).entries.at(0).numbers[0], z) << type;
  }
  expect_refusals("in", {{edited(kHydroxideMol2, "O.3", "CA"), "line 9: the atom type 'CA' may be Ca or"},
                         {edited(kHydroxideMol2, "O.3", "Du"), "'Du' names no element"},
                         {edited(kHydroxideMol2, " 3 1", " 4 1"), "1 of the atoms that it announces are missing"},
                         {edited(kHydroxideMol2, " 3 1", " 2 1"), "line 11: there are more atoms"}});
}

std::string pdb_atom(const std::string& columns_13_to_20, const std::string& columns_77_on = "") {
  return "HETATM    1 " + columns_13_to_20 + " A   1    -100.000-200.000   3.000  1.00  0.00          " +
         columns_77_on + "\n";
}

TEST(Pdb, ElementsComeFromTheirColumnsOrFromTheNames) {
  const Entry entry =
      read_typed(pdb_atom(" CA  ALA") + pdb_atom("CA    CA") + pdb_atom("HG11 VAL") + pdb_atom("1HG  VAL") +
                 pdb_atom("CL1  LIG") + pdb_atom(" CA  LIG", "CA2+") + pdb_atom(" O   LIG", " O1-"))
          .entries.at(0);
  EXPECT_EQ(entry.numbers, (std::vector{6, 20, 1, 1, 17, 20, 8}));
  EXPECT_EQ(entry.positions_angstrom[0], (chem::Vector3{-100, -200, 3}));
  EXPECT_EQ(entry.charge, 1);
  EXPECT_EQ(entry.atom_arrays.at(1).texts.at(2), "VAL");
}

TEST(Pdb, DoubtsGetAWarningAndFaultsAnError) {
  const Read read = read_typed(pdb_atom(" CA AALA") + pdb_atom(" CA BALA"));
  EXPECT_EQ(read.entries.at(0).numbers.size(), 1);
  EXPECT_TRUE(mentions(read.warnings, "alternate locations"));
  EXPECT_TRUE(mentions(read.warnings, "no hydrogen atoms"));
  const std::string good = written("hydronium.pdb");
  const std::string cell = "CRYST1    3.000    3.000    3.000  90.00  90.00  90.00 P 1\n";
  EXPECT_TRUE(mentions(read_typed(cell + good).warnings, "periodic cell"));
  expect_refusals("in.pdb", {{pdb_atom("CA   LIG"), "may be Ca or C"},
                             {"ATOM 1 C LIG 1 0.0 0.0 0.0\n", "line 1: expected coordinates in columns 31 to 54"},
                             {good.substr(0, good.rfind("ENDMDL")), "the file ends before ENDMDL"}});
}

TEST(ProgramInputs, ThoseThatAseWritesAreRead) {
  for (const char* name : {"ase.com", "ase.inp"}) {
    const Entry entry = read_typed(written(name)).entries.at(0);
    EXPECT_EQ(charge_and_spin_of(entry), State(1, 3));
    EXPECT_EQ(entry.positions_angstrom.at(3), (chem::Vector3{-0.5, -0.875, 0}));
  }
}

TEST(ProgramInputs, GhostsUnitsAndFurtherJobsAreRead) {
  for (const auto& [text, second] : {std::pair(kGaussianJobs, State(0, 2)), std::pair(kOrcaJobs, State(-1, 3))}) {
    const std::vector<Entry> entries = read_typed(text).entries;
    ASSERT_EQ(entries.size(), 2);
    EXPECT_EQ(entries[0].numbers, (std::vector{3, chem::ghost_of(2)}));
    EXPECT_EQ(entries[0].positions_angstrom[1][2], 4 * chem::kAngstromPerBohr);
    EXPECT_EQ(charge_and_spin_of(entries[0]), State(1, 1));
    EXPECT_EQ(entries[1].numbers, (std::vector{8, 1}));
    EXPECT_EQ(entries[1].positions_angstrom[1][2], 0.97);
    EXPECT_EQ(charge_and_spin_of(entries[1]), second);
  }
  EXPECT_TRUE(mentions(read_typed(kGaussianJobs).warnings, "checkpoint"));
  EXPECT_EQ(read_typed(kOrcaJobs).entries.at(0).extra, "orca_keywords=\"PBE def2-SVP TightSCF Bohrs\"");
}

TEST(ProgramInputs, AZMatrixKeepsItsDistancesAndItsHandedness) {
  std::vector<Entry> entries = read_typed(kOrcaZMatrices).entries;
  entries.push_back(read_typed(kGaussianZMatrix).entries.at(0));
  ASSERT_EQ(entries.size(), 3);
  const double along = -0.97 * std::cos(100 * std::numbers::pi / 180);
  const double across = 0.97 * std::sin(100 * std::numbers::pi / 180);
  for (const Entry& entry : entries) {
    ASSERT_EQ(entry.numbers, (std::vector{1, 8, 8, 1}));
    const auto& p = entry.positions_angstrom;
    const auto b = [&](int bond, int axis) { return p[bond + 1][axis % 3] - p[bond][axis % 3]; };
    double volume = 0;  // b0 . (b1 x b2) has the sign of the dihedral.
    for (int i = 0; i < 3; ++i) volume += b(0, i) * ((b(1, i + 1) * b(2, i + 2)) - (b(1, i + 2) * b(2, i + 1)));
    EXPECT_NEAR(volume, 1.4 * across * across * std::sqrt(0.75), 1e-12);
    EXPECT_NEAR(std::hypot(p[3][0], p[3][1], p[3][2]), std::hypot(1.4 + (2 * along), std::sqrt(3) * across), 1e-12);
  }
}

TEST(ProgramInputs, OrcaMayNameAnXyzFile) {
  const test::ScratchFolder folder;
  const std::string input = folder.write("job.inp", "! PBE\n* xyzfile 1 2 h2.xyz\n");
  EXPECT_TRUE(refuses([&] { read_all({input}); }, "line 2: there is no file 'h2.xyz'"));
  std::ignore = folder.write("h2.xyz", hydrogens(1));
  const Entry entry = read_all({input}).entries.at(0);
  EXPECT_EQ(charge_and_spin_of(entry), State(1, 2));
  EXPECT_EQ(entry.positions_angstrom.at(1)[2], 0.7);
}

TEST(ProgramInputs, FaultsAreRefusedWithTheirLine) {
  const std::string gaussian = "# hf\n\ntitle\n\n0 1\n";
  expect_refusals("in.gjf", {{"# hf\n\n0 1\nH 0 0 0\n", "expected the charge and the multiplicity"},
                             {gaussian + "H 0 0\n", "line 6: expected three coordinates"},
                             {gaussian + "H\nH 1 r\n", "'r' is neither a number nor a variable"},
                             {gaussian + "H\nH 2 1.0\n", "line 7: '2' is no earlier atom"},
                             {gaussian + "H\nC 1 1.\nC 2 1. 1 180.\nH 3 1. 2 90. 1 0.\n", "lie in a line"},
                             {"* xyz 0 1\nH 0 0 0\n", "the file ends before the *"},
                             {"* xyz 0\nH 0 0 0\n*\n", "line 1: expected the kind of coordinates"},
                             {"* xyz 0 1\nQ 0.5 0 0 0\n*\n", "line 2: point charges"},
                             {"* xyz 0 1\nH 0 0 0 Z = 1.5\n*\n", "'Z' after an atom's coordinates"}});
}

TEST(QcSchema, GhostsAreReadAndObjectsMayFollowEachOther) {
  const std::vector<Entry> entries = read_typed(written("ghost.json") + written("ghost.json")).entries;
  ASSERT_EQ(entries.size(), 2);
  EXPECT_EQ(entries[1].numbers, (std::vector{3, chem::ghost_of(2)}));
  EXPECT_NEAR(entries[1].positions_angstrom[1][2], 2, 1e-7);
  EXPECT_EQ(charge_and_spin_of(entries[1]), State(0, 2));
}

TEST(QcSchema, FaultsAreRefusedWithTheirObject) {
  const std::string start = R"({"symbols": ["H"], "geometry": [0, 0, 0])";
  expect_refusals("in", {{"[" + start + "}, {}]", "in[1]: the JSON object is no QCSchema molecule"},
                         {"[" + start + "}", "cut short"},
                         {edited(start, "0, 0, 0", "0, 0") + "}", "has 1 atoms but 2 coordinates"},
                         {start + R"(, "molecular_charge": 0.5})", "must be a whole number"},
                         {start + R"(, "a": )" + std::string(99, '[') + std::string(99, ']') + "}", "the limit of 64"},
                         {start + ", \xFF}", "damaged near its byte"}});
  const Read read = read_typed(start + R"(, "a": ")" + std::string(kMostKeyBytes, 'x') + "\"}");
  EXPECT_TRUE(mentions(read.warnings, "the field 'a' is not carried through"));
}

TEST(TextFormats, AFileSavedOnWindowsReadsAsTheCleanOne) {
  for (const std::string& text : {written("hydronium.sdf"), written("hydronium.pdb"), written("hydronium.json"),
                                  std::string(kHydroxideMol2), std::string(kGaussianJobs), std::string(kOrcaJobs)}) {
    std::string crlf;
    for (const char c : text) crlf += c == '\n' ? "\r\n" : std::string(1, c);
    const Entry clean = read_typed(text).entries.back();
    for (const std::string& saved : {"\xEF\xBB\xBF" + crlf + "\r\n\r\n", test::as_utf16(crlf)}) {
      const Entry entry = read_typed(saved).entries.back();
      EXPECT_EQ(entry.positions_angstrom, clean.positions_angstrom);
      EXPECT_EQ(entry.name + entry.extra, clean.name + clean.extra);
      EXPECT_EQ(charge_and_spin_of(entry), charge_and_spin_of(clean));
    }
  }
}

}  // namespace
}  // namespace assay::dataset
