#include <cmath>

#include "base/text_file.hpp"
#include "chem/elements.hpp"
#include "dataset/limits.hpp"
#include "dataset/units.hpp"
#include "tests/dataset/helpers.hpp"

namespace assay::dataset {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

Read read_text(const std::string& text, const ReadOptions& options = {}) {
  const test::ScratchFolder folder;
  return read_all({folder.write("in.xyz", text)}, options);
}

std::string with_comment(const std::string& comment) { return "2\n" + comment + "\nCl 0 0 0\nH 0 0 1.275\n"; }

std::string as_utf16(const std::string& ascii) {
  std::string wide = "\xFF\xFE";
  for (const char c : ascii) wide += {c, '\0'};
  return wide;
}

TEST(Xyz, FilesAsPeopleSaveThemReadLikeACleanOne) {
  for (const std::string& text : std::vector<std::string>{
           with_comment("HCl"), "\xEF\xBB\xBF 2\r\nHCl\r\nCL 0 0 0\r\nh 0 0 1.275\r\n",
           "2\rHCl\rCl1 0 0 0\rH_a 0 0 1.275", "\n\n2 atoms\nHCl  \n17\t0\t0\t0\n\n1\t-0.0\t+0\t0.1275D+01\n\n\n",
           "2\nHCl\nCl\u00A00 0 0 -0.2\nD 0 0 12.75*^-1 0.2\n", as_utf16(with_comment("HCl"))}) {
    const Read read = read_text(text);
    ASSERT_EQ(read.entries.size(), 1) << text;
    EXPECT_EQ(read.entries[0].name, "HCl");
    EXPECT_EQ(read.entries[0].numbers, (std::vector{17, 1}));
    EXPECT_EQ(read.entries[0].positions_angstrom, (std::vector<chem::Vector3>{{0, 0, 0}, {0, 0, 1.275}}));
    EXPECT_EQ(read.warnings, "");
  }
}

TEST(Xyz, ALineEndSplitBetweenTwoReadsIsOneLineEnd) {
  for (std::size_t padding = 32755; padding < 32770; ++padding) {
    const Read read = read_text("1" + std::string(padding, ' ') + "\r\nname\r\nHe 0 0 0\r\n");
    EXPECT_EQ(read.entries.at(0).name, "name");
  }
}

TEST(Xyz, Latin1TextBecomesUtf8) { EXPECT_EQ(read_text(with_comment("in \xC5")).entries.at(0).name, "in \u00C5"); }

TEST(Xyz, ExtendedKeysGiveStateLabelsAndExtraKeys) {
  const Entry entry =
      read_text(
          "1\nproperties=pos:R:3:Z:I:1:q:R:1:forces:R:3 Energy=-27.211386245988 total_charge=-1.0 spin = 2 "
          "name=\"an \\\"ion\\\"\" tags=[1, 2] note='a b' empty= set=x\n1 2 3 8 0.5 0 0 51.422067\n")
          .entries.at(0);
  EXPECT_EQ(entry.name, "an \"ion\"");
  EXPECT_EQ(entry.numbers, std::vector{8});
  EXPECT_EQ(entry.positions_angstrom[0], (chem::Vector3{1, 2, 3}));
  EXPECT_EQ(entry.charge, -1);
  EXPECT_EQ(entry.multiplicity, 2);
  EXPECT_DOUBLE_EQ(entry.reference_energy, -1);
  EXPECT_NEAR(entry.reference_forces.at(0)[2], 1, 1e-7);
  EXPECT_EQ(entry.extra, "tags=\"[1, 2]\" note=\"a b\" empty=\"\" set=x");
}

TEST(Xyz, GhostsAreReadInTheSpellingsOfOtherPrograms) {
  for (const std::string ghost : {"He:", "He :", "he1:", "2:", "He-Bq", "HE-BQ(Fragment=2)", "@He", "@2", "Gh(He)",
                                  "ghost-He", "GHOST_He2", "ghost:He", "X-He", "bqHe", "He_ghost"}) {
    const Entry entry = read_text("2\n\nC 0 0 0\n" + ghost + " 0 0 1.5\n").entries.at(0);
    EXPECT_EQ(entry.numbers, (std::vector{6, chem::ghost_of(2)})) << ghost;
    EXPECT_EQ(entry.positions_angstrom[1][2], 1.5);
    EXPECT_EQ(entry.multiplicity, 3);  // Still a lone atom.
  }
  EXPECT_EQ(read_text("2\nProperties=species:S:1:pos:R:3:ghost:L:1\nH 0 0 0 F\nF 0 0 1 T\n").entries.at(0).numbers,
            (std::vector{1, chem::ghost_of(9)}));
  EXPECT_EQ(read_text("2\n\nXe:1 0 0 0\nH(Fragment=1) 0 0 1.6\n").entries.at(0).numbers, (std::vector{54, 1}));
}

TEST(Xyz, ANamedColumnMayPrecedeThePositions) {
  const Entry entry = read_text("1\nProperties=species:S:1:flag:I:1:pos:R:3\nHe -1 1 2 3\n").entries.at(0);
  EXPECT_EQ(entry.positions_angstrom[0], (chem::Vector3{1, 2, 3}));
}

TEST(Xyz, MarksWithinValuesDoNotSeparateKeys) {
  const Entry entry = read_text(with_comment(R"(name=1,2-x;a="b,c=d",d=[e,f=1] g=C:C=C)")).entries.at(0);
  EXPECT_EQ(entry.name, "1,2-x");
  EXPECT_EQ(entry.extra, R"(a="b,c=d" d="[e,f=1]" g="C:C=C")");
}

TEST(Xyz, TmqmGivesItsNameAndCharge) {
  const Entry entry = read_text(with_comment("CSD_code = ABCDEF | q = 1 | S = 0")).entries.at(0);
  EXPECT_EQ(entry.name, "ABCDEF");
  EXPECT_EQ(entry.charge, 1);
}

TEST(Xyz, OldMd17HasLabelsInKilocalories) {
  const Entry entry = read_text("1\n-627.5094740631\nHe 0 0 0 627.5094740631 0 0\n").entries.at(0);
  EXPECT_DOUBLE_EQ(entry.reference_energy, -1);
  EXPECT_DOUBLE_EQ(entry.reference_forces.at(0)[0], chem::kAngstromPerBohr);
  EXPECT_TRUE(std::isnan(read_text(with_comment("-460.1")).entries.at(0).reference_energy));
}

TEST(Xyz, Qm9IsReadWithOrWithoutItsTrailer) {
  const std::string frame =
      "2\ngdb 7\t1\t2\t3\t4\t5\t6\t7\t8\t9\t0.25\t-1\t12\t13\t14\t15\t\nH\t0\t0\t0\t0.\nH\t0\t0\t7.4*^-1\t0.\n";
  const Read read = read_text(frame + "4401.2\n[H][H]\t[H][H]\nInChI=1S/H2\tInChI=1S/H2\n" + frame + frame);
  ASSERT_EQ(read.entries.size(), 3);
  EXPECT_EQ(read.entries[0].name, "gdb_7");
  EXPECT_EQ(read.entries[0].reference_energy, -1.25);
  EXPECT_TRUE(mentions(read.entries[0].extra, "Cv=15 smiles=\"[H][H]\""));
  EXPECT_TRUE(read.entries[1].source.ends_with("in.xyz:8"));
}

TEST(Xyz, OptionsFillInOnlyWhatTheFileLeavesOpen) {
  ReadOptions options;
  options.charge = 1;
  options.angstrom_per_unit = 0.5;
  options.limit = 2;
  const Read read = read_text(with_comment("") + with_comment("charge=0") + "never read", options);
  ASSERT_EQ(read.entries.size(), 2);
  EXPECT_EQ(read.entries[0].name, "in-0");
  EXPECT_EQ(std::pair(read.entries[0].charge, read.entries[0].multiplicity), std::pair(1, 2));
  EXPECT_EQ(std::pair(read.entries[1].charge, read.entries[1].multiplicity), std::pair(0, 1));
  EXPECT_EQ(read.entries[0].positions_angstrom[1][2], 1.275 / 2);
  EXPECT_TRUE(mentions(read_text(with_comment("charge=0"), options).warnings, "--charge is not used"));
}

TEST(Xyz, DoubtfulFilesGetAWarning) {
  for (const auto& [text, warning] : Cases{{"2\n\nCl 0 0 0\nH 0 0 2.41\n", "--units bohr"},
                                           {"2\n\nCl 0 0 0\nH 0 0 0.1275\n", "--units nm"},
                                           {with_comment("Lattice=\"4 0 0 0 4 0 0 0 4\""), "periodic cell"}}) {
    EXPECT_TRUE(mentions(read_text(text).warnings, warning));
  }
  EXPECT_EQ(read_text(with_comment("0 1")).warnings, "");
  EXPECT_EQ(read_text(with_comment("Lattice=\"999 0 0 0 999 0 0 0 999\" pbc=\"T T T\"")).warnings, "");
  EXPECT_EQ(read_text(with_comment("Lattice=\"4 0 0 0 4 0 0 0 4\" pbc=\"F F F\"")).warnings, "");
}

TEST(Xyz, BrokenOrAmbiguousFilesAreRefusedWithLineAndCause) {
  for (const auto& [text, cause] :
       Cases{{"", "in.xyz: the file holds no molecules"},
             {"hello\n", "line 1: expected the number of atoms"},
             {"10001\n", "line 1: the number of atoms must be from 1 to the limit"},
             {"2\nH 0 0 0\nH 0 0 1\n", "line 3: the file ends after 1 of the 2 atoms"},
             {"1\n\n1 0 0 0\n1 0 0 1\n", "is the count on line 1 too low?"},
             {"2\n\nH 0 0 0\n1\n\nH 0 0 0\n", "line 4: expected 4 columns"},
             {"1\n\nQq 0 0 0\n", "line 3: 'Qq' is not an element"},
             {"1\n\nH 0 0 inf\n", "line 3: 'inf' is not a number"},
             {"1\n\nH 0 0 0,5\n", "write decimal points"},
             {"2\n\nO 8.0 0 0 0\nH 1.0 0 0 1\n", "nuclear charge"},
             {"2\n\nO -1 0.0 0.0 0.1\nH 0 0.0 0.0 1.1\n", "second column looks like freeze flags or indices"},
             {"2\n\nO 0 0.0 0.0 -0.5\nH 0 0.0 0.0 0.5\n", "second column looks like freeze flags"},
             {"2\n\nO 0 0 0 0.1\nH 0 0 0 1.1\n", "second column looks like freeze flags"},
             {"2\nname=a\nO -1 0 0 0\nH 0.1 0 1\n", "second column looks like freeze flags"},
             {"2\n\nO 1 0 0 0 -0.4\nH 2 0 0 1 0.4\n", "second column looks like freeze flags or indices"},
             {"2\n\n1 8 0.0 0.0 0.0\n2 1 0.0 0.0 1.0\n", "second column looks like freeze flags or indices"},
             {"2\n\n1 O 0 0 0\n2 H 0 0 1\n", "line 3: the first column looks like indices"},
             {"1\n\nBq1 0 0 0\n", "give a ghost its element"},
             {"1\n\nX 0 0 0\n", "remove a dummy atom"},
             {with_comment("charge=0.5"), "line 2: charge must be a whole number"},
             {with_comment("charge=0 total_charge=1"), "contradicts"},
             {with_comment("energy=1 ENERGY=2"), "two different values"},
             {with_comment("name=\"open charge=1"), "never closed"},
             {with_comment("Properties=species:S:1"), "Properties needs"},
             {with_comment("Properties=species:S:1:pos:R:3:forces:R:3"), "line 3: expected 7 columns"},
             {with_comment(std::string(LineReader::kLongestLineBytes + 1, 'x')),
              "line 2: the line is longer than the limit"},
             {"\x1F\x8B packed", "the compressed data is damaged"}}) {
    EXPECT_TRUE(refuses([&content = text] { read_text(content); }, cause));
  }
}

TEST(Input, ZerosForXAreNoFlagsIfAVectorFollowsTheCoordinates) {
  const Read read = read_text("2\n\nH 0 0 0 0 0 0.25\nH 0 0 0.75 0 0 -0.25\n");
  EXPECT_EQ(read.entries.at(0).positions_angstrom.at(1), (chem::Vector3{0, 0, 0.75}));
}

TEST(Input, AFolderIsReadInNameOrderAndByContent) {
  const test::ScratchFolder folder;
  for (const std::string name : {"b.xyz", "c", "a.txt", ".hidden.xyz"})
    std::ignore = folder.write(name, with_comment(name));
  std::ignore = folder.write("README", "Notes\n");
  const Read read = read_all({folder.path()});
  ASSERT_EQ(read.entries.size(), 3);
  EXPECT_EQ(read.entries[0].name + read.entries[1].name + read.entries[2].name, "a.txtb.xyzc");
  EXPECT_TRUE(mentions(read.warnings, "README"));
  std::ignore = folder.write("d.xyz", "Notes\n");
  EXPECT_TRUE(refuses([&] { read_all({folder.path()}); }, "d.xyz, line 1"));
  EXPECT_TRUE(refuses([&] { read_all({folder / "absent"}); }, "absent: No such file"));
}

TEST(Input, TheBuiltInSamplesAreLabelled) {
  const Read read = read_all({kBuiltInSamples});
  ASSERT_EQ(read.entries.size(), 12);
  for (const Entry& entry : read.entries) {
    EXPECT_EQ(entry.multiplicity, 1);
    EXPECT_LT(entry.reference_energy, -1);
    EXPECT_EQ(entry.reference_forces.size(), entry.numbers.size());
  }
}

}  // namespace
}  // namespace assay::dataset
