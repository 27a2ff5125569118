#include <fmt/core.h>

#include "dft/terms/dispersion.hpp"
#include "tests/dft/level_cases.hpp"
#include "tests/support/expect.hpp"

namespace assay::dft {
namespace {

/// It must not depend on the order of the options.
std::string level_of(test::TypedOptions typed) {
  const auto text = [&] {
    const std::array kinds = {"", " cartesian d", " cartesian"};
    const Method method = test::typed_method(typed);
    return fmt::format("{}{}/{}{}{}", method.unrestricted ? "u " : "", chem::find_functional(method.xc).name,
                       chem::BasisSet::load(method.basis).name(), kinds.at(static_cast<std::size_t>(method.cartesian)),
                       method.aux_basis.empty() ? "" : " " + method.aux_basis);
  };
  std::string forwards = text();
  std::ranges::reverse(typed);
  EXPECT_EQ(text(), forwards);
  return forwards;
}

std::string level_refusal(const test::TypedOptions& typed) {
  return test::refusal([&] { resolve(test::typed_method(typed)); });
}

TEST(Level, OfEachPublishedSet) {
  for (const auto& [set, level] : test::TypedOptions{{"rMD17", "pbe/def2-svp def2-universal-jfit"},
                                                     {"SPICE", "wb97m-d3bj/def2-tzvppd"},
                                                     {"OMol25", "wb97m-v/def2-tzvpd"},
                                                     {"ANI-1x", "wb97x/6-31g* cartesian"},
                                                     {"ani2x", "wb97x/6-31g* cartesian"},
                                                     {"QM9", "b3lyp/6-31g(2df,p)-qm9 cartesian d"},
                                                     {"Transition1x", "wb97x/6-31g*"},
                                                     {"QH9", "b3lyp5/def2-svp"},
                                                     {"nablaDFT", "wb97x-d/def2-svp"},
                                                     {"AIMNet2", "wb97m-d3bj/def2-tzvpp"},
                                                     {"aimnet2-b973c", "b97-3c/def2-mtzvp"},
                                                     {"THEMol", "b3lyp-d3bj/dzvp"}}) {
    EXPECT_EQ(level_of({{"like", set}}), level);
  }
  EXPECT_TRUE(test::mentions(level_refusal({{"like", "qm7"}}), "'qm7' is not known; the sets are rmd17, spice"));
}

TEST(Level, OptionsOverrideASetEvenWithTheirDefaults) {
  EXPECT_EQ(level_of({{"like", "spice"}, {"xc", "pbe"}}), "pbe/def2-tzvppd");
  EXPECT_EQ(level_of({{"like", "spice"}, {"basis", "def2-svp"}}), "wb97m-d3bj/def2-svp");
  EXPECT_EQ(level_of({{"like", "qm9"}, {"spherical", "on"}}), "b3lyp/6-31g(2df,p)-qm9");
  EXPECT_EQ(level_of({{"like", "qm9"}, {"cartesian", "off"}}), "b3lyp/6-31g(2df,p)-qm9");
  EXPECT_EQ(level_of({{"like", "qm9"}, {"xc", "r2SCAN-3c"}}), "r2scan-3c/def2-mtzvpp");
  EXPECT_EQ(level_of({{"like", "rmd17"}, {"xc", "pbe0"}}), "pbe0/def2-svp");  // Exchange needs more than def2/J.
}

TEST(Level, IsReadAsPeopleTypeIt) {
  for (const auto& [typed, level] : test::TypedOptions{{"B3LYP/6-31G(2df,p)", "b3lyp/6-31g(2df,p)"},
                                                       {"UB3LYP-GD3BJ/6-311+G(d,p)", "u b3lyp-d3bj/6-311+g**"},
                                                       {"B3LYP-GD3", "b3lyp-d3zero/def2-svp"},
                                                       {"B3LYP D3BJ", "b3lyp-d3bj/def2-svp"},
                                                       {"RwB97XD / def2-SV(P)", "wb97x-d/def2-sv(p)"},
                                                       {"UHF", "u hf/def2-svp"},
                                                       {"RPBE", "rpbe/def2-svp"},
                                                       {"B97-D3BJ", "b97-d3bj/def2-svp"},
                                                       {"\u03c9B97X-3c", "wb97x-3c/vdzp"}}) {
    EXPECT_EQ(level_of({{"xc", typed}}), level);
  }
  EXPECT_EQ(level_of({{"xc", "HF/6-31G(d)"}, {"basis", "6-31g*"}}), "hf/6-31g*");
}

TEST(Level, ThatContradictsItselfIsRefused) {
  EXPECT_TRUE(test::mentions(level_refusal({{"xc", "HF/6-31G"}, {"basis", "sto-3g"}}), "two bases"));
  EXPECT_TRUE(test::mentions(level_refusal({{"xc", "b97-3c"}, {"basis", "def2-svp"}}), "its own basis, def2-mtzvp"));
  EXPECT_TRUE(test::mentions(level_refusal({{"xc", "r2scan-3c-d4"}}), "takes no other"));
  EXPECT_TRUE(test::mentions(level_refusal({{"cartesian", "on"}, {"spherical", "on"}}), "only one"));
  EXPECT_TRUE(test::mentions(level_refusal({{"xc", "ROB3LYP"}}), "restricted open-shell"));
}

TEST(Level, SuggestionsNeverPointToOtherPhysics) {
  for (const auto& [name, cause] : test::TypedOptions{{"B2PLYP", "double hybrid"},
                                                      {"B2PLYP-D3BJ", "double hybrid"},
                                                      {"DSD-PBEP86", "double hybrid"},
                                                      {"wB97M(2)", "double hybrid"},
                                                      {"MP2/cc-pVTZ", "wavefunction"},
                                                      {"CCSD(T)", "wavefunction"},
                                                      {"GFN2-xTB", "semi-empirical"},
                                                      {"m07", "no functional"},
                                                      {"B97D3", "no functional"},
                                                      {"wB97M-D", "no functional"},
                                                      {"PBE-D", "no functional"},
                                                      {"apfd", "no functional"}}) {
    const std::string message = level_refusal({{"xc", name}});
    EXPECT_TRUE(test::mentions(message, cause));
    EXPECT_FALSE(test::mentions(message, "did you mean"));
  }
  EXPECT_TRUE(test::mentions(level_refusal({{"xc", "wb97m"}}), "did you mean 'wb97m-v'"));
  for (const char* basis : {"cc-pv5z", "6-311+G(d,2p)"})
    EXPECT_FALSE(test::mentions(level_refusal({{"basis", basis}}), "did you mean"));
}

TEST(Level, Wb97xD4IsThePublishedMethodAndTheOtherKeepsAName) {
  const chem::Functional published = chem::find_functional("wB97X-D4");
  EXPECT_TRUE(published.components == chem::find_functional("wb97x-v").components);
  EXPECT_FALSE(published.vv10);
  EXPECT_TRUE(test::mentions(chem::naming_note(published), "name wb97x-2008-d4"));
  for (const char* name : {"wb97x-2008-d4", "hyb_gga_xc_wb97x-d4"}) {
    const chem::Functional old = chem::find_functional(chem::find_functional(name).name);
    EXPECT_TRUE(old.components == chem::find_functional("wb97x").components);
    EXPECT_EQ(describe_dispersion(old), "D4 with the parameters of wb97x-2008, two- and three-body");
    EXPECT_EQ(chem::naming_note(old), "");
  }
}

TEST(Level, Wb97xDHasItsOwnDispersionUpToXenon) {
  const chem::Functional functional = chem::find_functional("wb97x-d");
  // C6 and R0 of carbon and iodine in atomic units, as Psi4 lists them.
  const double expected =
      -std::sqrt(30.354192 * 546.37546) / std::pow(7, 6) / (1 + 6 * std::pow((2.7438821 + 3.5753616) / 7, 12));
  EXPECT_NEAR(dispersion_of(functional, {{6, 53}, {{0, 0, 0}, {2, 3, 6}}}).energy / expected, 1, 1e-6);

  const auto moved_by = [&](double step) {
    chem::Molecule molecule = test::water_cluster(2);
    molecule.positions_bohr[1][0] += step;
    return dispersion_of(functional, molecule);
  };
  EXPECT_NEAR(moved_by(0).gradient[1][0], (moved_by(1e-4).energy - moved_by(-1e-4).energy) / 2e-4, 1e-11);

  const auto gold = test::evaluate(test::cpu(), test::typed_method({{"like", "nabladft"}}), {{{79}, {{0, 0, 0}}, 1}});
  EXPECT_TRUE(test::mentions(gold.front().message, "wb97x-d has no parameters for Au"));
}

TEST(Level, EqualsPyscf) { test::expect_levels_of_pyscf(test::cpu()); }
TEST(Level, CartesianForcesAreSlopes) { test::expect_cartesian_forces_to_be_slopes(test::cpu()); }

}  // namespace
}  // namespace assay::dft
