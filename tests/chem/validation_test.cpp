#include "chem/validation.hpp"

#include <gtest/gtest.h>

#include <limits>

#include "base/text.hpp"
#include "chem/elements.hpp"

namespace assay::chem {
namespace {

TEST(Elements, SymbolsAndNumbersAgree) {
  for (int z = 1; z <= kLastElement; ++z) EXPECT_EQ(atomic_number(lower_case(symbol(z))), z);
  EXPECT_EQ(symbol(36), "Kr");
  EXPECT_EQ(symbol(118), "Og");
  EXPECT_EQ(atomic_number("X"), std::nullopt);
}

TEST(Text, NumbersAreReadInEveryDialect) {
  for (const char* word : {"-0.015", "-1.5e-2", "-1.5D-02", "-1.5*^-2", "-.15d-1", "\u22120.015"})
    EXPECT_EQ(parse_real(word), -0.015) << word;
  for (const char* word : {"", "1,5", "1.5x", "+-1", "d", "0x10"}) EXPECT_EQ(parse_real(word), std::nullopt) << word;
  EXPECT_EQ(parse_integer("+2.0"), 2);
  for (const char* word : {"2.5", "nan", "inf", "1e300"}) EXPECT_EQ(parse_integer(word), std::nullopt) << word;
}

TEST(Validation, AcceptsIonsRadicalsAndAtoms) {
  EXPECT_EQ(why_invalid({{8, 1}, {{0, 0, 0}, {0, 0, 1.8}}, -1, 1}), std::nullopt);
  EXPECT_EQ(why_invalid({{8, 1}, {{0, 0, 0}, {0, 0, 1.8}}, 0, 2}), std::nullopt);
  EXPECT_EQ(why_invalid({{7}, {{0, 0, 0}}, 0, 4}), std::nullopt);
}

TEST(Validation, ChargeAndSpinComeFromTheElectronsOutsideCores) {
  const BasisSet basis = BasisSet::load("def2-svp");
  EXPECT_EQ(electron_count({{53}, {{0, 0, 0}}, -1, 1}, basis), 26);
  EXPECT_EQ(why_invalid({{53}, {{0, 0, 0}}, 0, 2}, basis), std::nullopt);
  EXPECT_EQ(why_invalid({{53}, {{0, 0, 0}}, 25, 1}, basis),
            "charge 25 leaves no electrons outside the core potentials");
  EXPECT_NE(why_invalid({{53}, {{0, 0, 0}}, 0, 28}, basis), std::nullopt);
}

TEST(Validation, NamesWhatIsWrong) {
  const std::vector<Vector3> apart = {{0, 0, 0}, {0, 0, 1.4}};
  for (const auto& [molecule, expected] : std::vector<std::pair<Molecule, std::string>>{
           {{}, "no atoms"},
           {{{1, 0}, apart}, "atom 2 has atomic number 0"},
           {{{1, 1}, {{0, 0, 0}, {0, 0, 0.1}}}, "atoms 1 (H) and 2 (H) are on top of each other"},
           {{{1, 1}, {{0, 0, 0}, {0, std::numeric_limits<double>::quiet_NaN(), 0}}}, "not a number"},
           {{{1, 1}, {{0, 0, 0}, {0, 1e9, 0}}}, "from the origin"},
           {{{1, 1}, apart, 2, 1}, "leaves no electrons"},
           {{{1, 1}, apart, 0, 2}, "multiplicity 2"},
           {{{1, 1}, apart, 0, 5}, "multiplicity 5"},
           {{{1, 1}, apart, 0, -1}, "multiplicity -1"}}) {
    EXPECT_NE(why_invalid(molecule).value_or("").find(expected), std::string::npos) << expected;
  }
}

}  // namespace
}  // namespace assay::chem
