#include "chem/basis.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "chem/atomic_guess.hpp"
#include "tests/support/expect.hpp"
#include "tests/support/support.hpp"

namespace assay::chem {
namespace {

/// By the trapezoid rule in ln r, which shares nothing with the closed form that normalises.
double radial_overlap(const Shell& a, const Shell& b) {
  const auto value = [](const Shell& shell, double r) {
    double sum = 0;
    for (std::size_t k = 0; k < shell.exponents.size(); ++k)
      sum += shell.coefficients[k] * std::exp(-shell.exponents[k] * r * r);
    return sum * std::pow(r, shell.l);
  };
  double integral = 0;
  for (int i = -160; i < 50; ++i) {
    const double r = std::exp(0.1 * i);
    integral += 0.1 * r * r * r * value(a, r) * value(b, r);
  }
  return integral;
}

std::string letters_of(const std::vector<Shell>& shells) {
  std::string letters;
  for (const Shell& shell : shells) letters += std::string_view("spdfghi")[shell.l];
  return letters;
}

TEST(Basis, BuiltInSetsCoverHydrogenToKryptonWithUnitNorms) {
  for (const char* name : {"def2-svp", "def2-tzvp", "sto-3g", "def2-universal-jkfit", "def2-universal-jfit"}) {
    const BasisSet basis = BasisSet::load(name);
    for (int z = 1; z <= 36; ++z) {
      ASSERT_TRUE(basis.covers(z)) << name << " " << z;
      for (const Shell& shell : basis.shells(z))
        EXPECT_NEAR(radial_overlap(shell, shell), 1, 1e-10) << name << " " << z;
    }
    for (const int z : {-1, 0, 37, 119}) EXPECT_FALSE(basis.covers(z));
  }
}

TEST(Basis, ShellsAreInPyscfOrder) {
  EXPECT_EQ(letters_of(BasisSet::load("def2-svp").shells(8)), "sssppd");
  EXPECT_EQ(letters_of(BasisSet::load("sto-3g").shells(17)), "ssspp");
  const BasisSet tzvp = BasisSet::load("def2-tzvp");
  EXPECT_EQ(letters_of(tzvp.shells(17)), "ssssspppppddf");
  EXPECT_EQ(tzvp.shells(17)[10].exponents, (std::vector{4.61, 1.011}));
}

TEST(Basis, NamesMayBeSpeltFreely) {
  for (const char* name : {"def2svp", "Def2-SVP", "def2_svp"}) EXPECT_EQ(BasisSet::load(name).name(), "def2-svp");
  EXPECT_EQ(BasisSet::load("def2-TZVP-JKFIT").name(), default_aux_basis(BasisSet::load("def2-tzvp")));
}

TEST(Basis, AnUnknownNameGetsTheNearestAsAHint) {
  EXPECT_NE(test::refusal([] { BasisSet::load("def2-tvzp"); }).find("did you mean def2-tzvp?"), std::string::npos);
}

TEST(Basis, AFileHasItsGeneralContractionsAndSpShellsSplit) {
  const test::ScratchFolder folder;
  const std::string path =
      folder.write("own.nw",
                   "\xEF\xBB\xBF# own\r\nbasis \"ao basis\" spherical\r\nc D\r\n 0.8 1\r\nC SP\r\n 2.0D0 0.3 0.4\r\n"
                   " 0.5 0.7 0.6\r\nC S\r\n 1.0 0.5 1.0\r\n 9.0 0.5 0.0 # comment\r\nend");
  const BasisSet basis = BasisSet::load(path);
  EXPECT_EQ(letters_of(basis.shells(6)), "ssspd");
  EXPECT_EQ(basis.shells(6)[1].exponents, (std::vector{9.0, 1.0}));
  EXPECT_EQ(basis.shells(6)[2].exponents, (std::vector{1.0}));
  EXPECT_FALSE(basis.covers(1));
}

TEST(Basis, TheFingerprintFollowsTheNumbersAlone) {
  const std::uint64_t original = BasisSet::parse("H S\n1.5 1\n", "a").fingerprint();
  EXPECT_EQ(BasisSet::parse("# note\nh s\n  1.50 1.0", "b").fingerprint(), original);
  EXPECT_NE(BasisSet::parse("H S\n1.6 1\n", "a").fingerprint(), original);
}

TEST(Basis, ABrokenFileIsRefusedWithItsLine) {
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {"1.0 1.0\n", "f, line 1: numbers come before"},
           {"H S\n1.0 1.0\n2.0\n", "f, line 3: expected 2 numbers"},
           {"H SP\n1.0 1.0\n", "f, line 2: expected 3 numbers"},
           {"H S\n-1.0 1.0\n", "f, line 2: an exponent must be positive"},
           {"H S\n1.0 nan\n", "f, line 2: 'nan' is not a number"},
           {"H S\n1.0 0.0\n", "f, line 1: contraction 1"},
           {"H S\nH P\n1 1\n", "f, line 1: the shell has no primitives"},
           {"H 0\nS 3 1.00\n", "f, line 1: expected an element and a shell type"},
           {"H S\n1 1\nEND\nECP\n", "f, line 4: core potentials"},
           {"BASIS\nH S\n1 1\nEND\nBASIS \"cd basis\"\n", "f, line 5: a second basis set"},
           {"# nothing\n", "f: the file holds no shells"}}) {
    const std::string error = test::refusal([&content = text] { BasisSet::parse(content, "f"); });
    EXPECT_TRUE(error.starts_with(expected)) << error;
  }
}

TEST(AtomicGuess, EachAtomIsNeutralWithOrthonormalOrbitals) {
  for (int z = 1; z <= 36; ++z) {
    double electrons = 0;
    for (const OccupiedShell& a : free_atom_shells(z)) {
      electrons += a.electrons_per_orbital * (2 * a.shell.l + 1);
      for (const OccupiedShell& b : free_atom_shells(z)) {
        if (a.shell.l != b.shell.l) continue;
        EXPECT_NEAR(radial_overlap(a.shell, b.shell), &a == &b ? 1 : 0, 1e-4) << z;
      }
    }
    EXPECT_NEAR(electrons, z, 1e-12);
  }
  EXPECT_TRUE(free_atom_shells(37).empty());
}

TEST(AtomicGuess, OpenShellsAreFilledEvenly) {
  EXPECT_DOUBLE_EQ(free_atom_shells(6).back().electrons_per_orbital, 2.0 / 3);
  EXPECT_DOUBLE_EQ(free_atom_shells(26).back().electrons_per_orbital, 8.0 / 5);
}

}  // namespace
}  // namespace assay::chem
