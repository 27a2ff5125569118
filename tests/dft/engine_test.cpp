#include "dft/kohn_sham.hpp"
#include "dft/terms/coulomb.hpp"
#include "dft/terms/dispersion.hpp"
#include "dft/terms/exchange/state.hpp"
#include "dft/terms/repulsion.hpp"
#include "kernels/api/error.hpp"
#include "tests/dft/dispersion_cases.hpp"
#include "tests/dft/fixtures.hpp"
#include "tests/dft/inverse_root_cases.hpp"
#include "tests/support/expect.hpp"

namespace assay::dft {
namespace {

using chem::Status;
using namespace test;

TEST(Engine, ReproducesPyscf) { expect_pyscf_results(cpu()); }

TEST(Engine, NeedsNoMpiNcclOrHdf5) {
  ASSERT_EQ(evaluate(cpu(), on_grid(0), {hydrogen()}).front().status, Status::kConverged);
  const std::string loaded = read_file("/proc/self/maps");
  EXPECT_TRUE(mentions(loaded, "/libc"));
  for (const char* library : {"/libmpi", "/libnccl", "/libhdf5"}) EXPECT_FALSE(mentions(loaded, library));
}

TEST(Engine, FitsWithASingularMetric) { expect_singular_metric_to_fit_alike(cpu()); }

TEST(Engine, GivesTheSameBitsAloneAndInABatch) {
  expect_batch_to_change_no_bit(cpu(), "pbe0", water(), {hydrogen(), cation(water()), hydrogen()});
}

TEST(Engine, ForcesWithGridResponseAreTheSlopeOfTheEnergy) {
  constexpr double kStep = 5e-4;
  const std::vector<chem::Vector3> direction = {{0.3, -0.2, 0.5}, {-0.4, 0.1, 0.2}, {0.2, 0.5, -0.3}};
  std::vector<chem::Molecule> molecules(3, water());
  for (std::size_t n = 0; n < 9; ++n) {
    molecules[1].positions_bohr[n / 3][n % 3] += kStep * direction[n / 3][n % 3];
    molecules[2].positions_bohr[n / 3][n % 3] -= kStep * direction[n / 3][n % 3];
  }
  Method method = on_grid(0);  // So coarse that the response is large.
  method.grid_response = true;
  method.conv_tol = 1e-12;
  const auto results = evaluate(cpu(), method, molecules);
  double slope = 0;
  chem::Vector3 net = {};
  for (std::size_t n = 0; n < 9; ++n) {
    slope -= results[0].forces.at(n / 3)[n % 3] * direction[n / 3][n % 3];
    net[n % 3] += results[0].forces.at(n / 3)[n % 3];
  }
  EXPECT_NEAR(slope, (results[1].energy - results[2].energy) / (2 * kStep), 2e-7);
  EXPECT_LT(largest_difference(flat({net}), {0, 0, 0}), 1e-8);
}

TEST(Engine, ABadMoleculeFailsAloneWithItsReason) {
  chem::Molecule doublet = water();
  doublet.multiplicity = 2;
  const chem::Molecule radium = {{88}, {{0, 0, 0}}};
  const chem::Molecule crowded = {{1}, {{0, 0, 0}}, -11};
  const chem::Molecule collapsed = {{1, 1}, {{0, 0, 0}, {0, 0, 0}}};
  const auto results =
      evaluate(cpu(), on_grid(0), {doublet, radium, hydrogen(), crowded, collapsed, water_cluster(334)});
  EXPECT_EQ(results[2].status, Status::kConverged);
  for (const int n : {0, 1, 3, 4, 5}) {
    EXPECT_EQ(results[n].status, Status::kInvalid) << n;
    EXPECT_TRUE(std::isnan(results[n].energy));
  }
  EXPECT_TRUE(mentions(results[0].message, "multiplicity"));
  EXPECT_TRUE(mentions(results[1].message, "Ra"));
  EXPECT_TRUE(mentions(results[3].message, "12 electrons"));
  EXPECT_TRUE(mentions(results[5].message, "limit of 1000"));
}

TEST(Engine, ReportsNoEnergyWithoutConvergence) {
  Method method = on_grid(1);
  method.max_cycles = 3;
  const chem::MoleculeResult result = evaluate(cpu(), method, {water()}).front();
  EXPECT_EQ(result.status, Status::kNotConverged);
  EXPECT_EQ(result.cycles, 3);
  EXPECT_TRUE(mentions(result.message, "`max_cycles`"));
  EXPECT_TRUE(std::isnan(result.energy) && result.forces.empty());
}

TEST(Engine, MoleculesTakeTurnsInLittleMemoryAndOneTooLargeFailsAlone) {
  const auto results =
      evaluate(cpu(), on_grid(0), {hydrogen(), hydrogen(), water_cluster(8), hydrogen(), hydrogen()}, 1 << 20);
  EXPECT_EQ(results[2].status, Status::kFailed);
  EXPECT_TRUE(mentions(results[2].message, "GiB"));
  for (const int n : {0, 1, 3, 4}) EXPECT_EQ(results[n].status, Status::kConverged) << n;
}

// The guess has three equal p orbitals, of which the singlet fills one. The energy is PySCF 2.15.1's, density-fitted.
TEST(Engine, PicksOrbitalsWhereTheSpectrumHasNoGap) {
  Method method;
  method.xc = "hf";
  method.basis = "sto-3g";
  const chem::MoleculeResult carbon = evaluate(cpu(), method, {{{6}, {{0, 0, 0}}}}).front();
  EXPECT_EQ(carbon.status, Status::kConverged) << carbon.message;
  EXPECT_NEAR(carbon.energy, -37.0897398519, 1e-8);
}

TEST(Engine, MinimisesWhereDiagonalisingStalls) { expect_minimiser_to_converge(cpu()); }

TEST(Engine, DoesNotTakeAnIonPairForFarApartAtoms) {
  const auto results =
      evaluate(cpu(), on_grid(1), {{{1, 1}, {{0, 0, 0}, {0, 0, 30}}}, {{1, 1}, {{0, 0, 0}, {0, 0, 12}}}});
  EXPECT_NEAR(results[0].energy, results[1].energy, 1e-3) << results[0].message;
}

TEST(Engine, UnrestrictedSingletsBreakSymmetryOnlyWhereItPays) {
  Method method;
  const chem::Molecule stretched = {{1, 1}, {{0, 0, 0}, {0, 0, 12}}};
  const double restricted = evaluate(cpu(), method, {hydrogen()}).front().energy;
  method.unrestricted = true;
  const auto results = evaluate(cpu(), method, {hydrogen(), stretched, {{1}, {{0, 0, 0}}, 0, 2}});
  EXPECT_NEAR(results[0].energy, restricted, 2e-9);
  EXPECT_NEAR(results[0].spin_squared, 0, 1e-6);
  EXPECT_NEAR(results[1].energy, 2 * results[2].energy, 1e-5);
  EXPECT_NEAR(results[1].spin_squared, 1, 1e-5);
}

TEST(Engine, SavedMatricesSolveTheKohnShamEquations) {
  using Kind = chem::Matrix;
  Job job = {.molecule = cation(water())};
  for (const Kind kind : chem::kMatrices) job.outputs.matrices.insert(kind);
  Engine engine(cpu(), on_grid(1), kAmpleMemory);
  const chem::MoleculeResult result = run_jobs(engine, {job}).front().result;
  const int n = result.nao;
  const auto at = [&](Kind kind, int spin, int row, int column) {
    return result.matrices[kind].at((spin * n + row) * n + column);
  };
  const auto energy = [&](int spin, int orbital) {
    return result.matrices[Kind::kOrbitalEnergies].at(spin * n + orbital);
  };
  for (int element = 0; element < 2 * n * n; ++element) {
    const int spin = element / (n * n);
    const int row = element / n % n;
    const int column = element % n;
    double residual = 0;
    double density = 0;
    for (int k = 0; k < n; ++k) {
      residual += (at(Kind::kFock, spin, row, k) - energy(spin, column) * at(Kind::kOverlap, 0, row, k)) *
                  at(Kind::kOrbitals, spin, k, column);
      if (k < 5 - spin) density += at(Kind::kOrbitals, spin, row, k) * at(Kind::kOrbitals, spin, column, k);
    }
    ASSERT_NEAR(residual, 0, 1e-10);
    ASSERT_NEAR(density, at(Kind::kDensity, spin, row, column), 1e-4);
  }
  EXPECT_NEAR(result.homo, std::max(energy(0, 4), energy(1, 3)), 1e-7);
  EXPECT_EQ(std::ssize(result.matrices[Kind::kInitialFock]), 2 * n * n);
}

TEST(Engine, AddsDispersionToTheEnergyAndTheForces) {
  Method method = on_grid(0);
  const chem::MoleculeResult plain = evaluate(cpu(), method, {water()}).front();
  method.xc = "pbe-d3bj";
  if (const std::string why = refusal([&] { resolve(method); }); !why.empty()) GTEST_SKIP() << why;
  const chem::MoleculeResult corrected = evaluate(cpu(), method, {water()}).front();
  const DispersionEnergy term = dispersion_of(chem::find_functional(method.xc), water());
  EXPECT_LT(term.energy, -1e-4);
  EXPECT_NEAR(corrected.energy - plain.energy, term.energy, 1e-12);
  EXPECT_NEAR(plain.forces.at(1)[0] - corrected.forces.at(1)[0], term.gradient[1][0], 1e-12);
}

TEST(Engine, GivesEachMoleculeItsOwnDispersion) { expect_own_dispersion_in_a_batch(cpu(), 6); }

// Release 0.1.0 computed these with libxc, and its runs go on with the device's formulas.
TEST(Engine, GivesTheResultsOfLibxcWithItsOwnFormulas) {
  const std::vector<chem::Molecule> molecules = {hydrogen(), cation(hydrogen()), cation(water())};
  for (const std::string name : {"tpss", "m06-l", "mn15-l", "scan", "bp86"}) {
    Method method = on_grid(0);
    method.basis = "6-31g";
    method.xc = name;
    const std::vector<chem::MoleculeResult> ours = evaluate(cpu(), method, molecules);
    method.xc = name + "+1e-20*gga_x_pw91";
    ASSERT_FALSE(chem::find_functional(method.xc).runs_on_device);
    const std::vector<chem::MoleculeResult> theirs = evaluate(cpu(), method, molecules);
    for (std::size_t n = 0; n < molecules.size(); ++n) {
      ASSERT_EQ(ours[n].status, Status::kConverged) << name << n;
      EXPECT_NEAR(ours[n].energy, theirs[n].energy, 1e-8) << name << n;
      EXPECT_NEAR(ours[n].forces.at(1)[2], theirs[n].forces.at(1)[2], 1e-6) << name << n;
    }
  }
}

TEST(Engine, GivesTheHydrogenAtomAGapWithTheM06Functionals) {
  Method method = on_grid(0);
  for (const char* name : {"m06-l", "m06", "m06-2x"}) {
    method.xc = name;
    const chem::MoleculeResult result = evaluate(cpu(), method, {{{1}, {{0, 0, 0}}, 0, 2}}).front();
    EXPECT_GT(result.lumo, result.homo + 0.1) << name;
  }
}

TEST(Method, GetsCanonicalNamesOrIsRefused) {
  Method method;
  method.xc = "PBE, PBE";
  method.basis = "Def2SVP";
  method = resolve(method);
  EXPECT_EQ(method.xc + " " + method.basis + " " + method.aux_basis, "pbe def2-svp def2-universal-jkfit");
  EXPECT_TRUE(mentions(refusal([] { resolve(on_grid(10)); }), "`grid_level`"));
  method.conv_tol = 0;
  EXPECT_TRUE(mentions(refusal([&] { resolve(method); }), "`conv_tol`"));
  method.xc = "pbf";
  EXPECT_TRUE(mentions(refusal([&] { resolve(method); }), "pbf"));
}

class WaterMatrices : public testing::Test {
 protected:
  [[nodiscard]] std::vector<double> pyscf(const char* name) const {
    const std::vector<double> lower = reference.at("matrices").at(name);
    std::vector<double> padded(system.half_fock.elements());
    const Matrix matrix = {padded.data(), system.functions};
    for (int row = 0, n = 0; row < matrix.size; ++row) {
      for (int column = 0; column <= row; ++column) matrix(row, column) = matrix(column, row) = lower.at(n++);
    }
    return padded;
  }

  std::vector<double> symmetrised(const Matrix& half) {
    using kernels::dft::Term;
    const kernels::dft::Combination sum = {.out = channel.scratch[3],
                                           .terms = {Term{half.data, 1}, Term{half.data, 1, true}}};
    prepared.queue.matrices().combine(std::array{sum});
    return prepared.read(sum.out);
  }

  const nlohmann::json& reference = reference_cases().at(1);
  Standalone prepared{cpu(), method_of(reference), {molecule_of(reference)}};
  System& system = *prepared.systems.front();
  Channel& channel = system.channels.front();
};

TEST(FullBuilds, KeepTheirEnergyWhenTheMatrixMayBeRounded) { expect_matrix_tolerance_to_leave_the_energy(cpu()); }

TEST(CoarseBuilds, FitExchangeWithoutHighAngularMomentaOnlyInALightClosedShell) {
  Method method = on_grid(1);
  method.xc = "pbe0";
  const Standalone prepared(cpu(), method, {water_cluster(4), cation(water()), {{30}, {{0, 0, 0}}}});
  const auto columns = [&](int n) {
    const ExchangeFit& fit = state_of<Exchange>(*prepared.systems.at(n)).fits.front();
    return fit.stored_columns - fit.coarse_columns;
  };
  EXPECT_EQ(columns(0), 64) << "the g functions, and padding";
  EXPECT_EQ(columns(1), 0);
  EXPECT_EQ(columns(2), 0);
}

TEST(FullBuilds, ExtrapolateVv10OverASmallStep) { expect_vv10_to_be_extrapolated(cpu()); }

TEST(InverseRoots, DropSmallEigenvalues) { expect_inverse_roots_to_drop_small_eigenvalues(cpu()); }

TEST(Gradients, UseFloatsOnlyAboveEveryShellOfLightElementsAtTheDefaultTolerance) {
  const auto first_float_order = [](const char* basis, double conv_tol, const chem::Molecule& molecule) {
    Method method = on_grid(0);
    method.basis = basis;
    method.conv_tol = conv_tol;
    return Standalone(cpu(), method, {molecule}).systems.front()->first_float_order;
  };
  constexpr int kNever = kernels::dft::Interaction::kNoFloats;
  EXPECT_EQ(first_float_order("def2-svp", 1e-9, water()), 3);
  EXPECT_EQ(first_float_order("def2-tzvp", 1e-9, water()), 4);
  EXPECT_EQ(first_float_order("def2-svp", 1e-10, water()), kNever);
  EXPECT_EQ(first_float_order("def2-svp", 1e-9, {{36}, {{0, 0, 0}}}), kNever);
}

TEST(CoarseBuilds, AddRoughChangesOfTheCoulombMatrix) { expect_rough_changes_to_follow_the_coarse_level(cpu()); }

TEST_F(WaterMatrices, OneElectronIntegralsEqualPyscfs) {
  EXPECT_LT(largest_difference(prepared.read(system.overlap), pyscf("overlap")), 1e-11);
  EXPECT_LT(largest_difference(prepared.read(system.core), pyscf("core")), 1e-10);
}

TEST_F(WaterMatrices, CoulombAndFockMatricesAtAGivenDensityEqualPyscfs) {
  prepared.write(channel.density, pyscf("density"));
  build_fock(prepared.queue, prepared.terms, std::array{FockRequest{&system, Level::kFull}});
  EXPECT_LT(largest_difference(prepared.read(channel.fock), pyscf("fock")), 1e-8);
  EXPECT_NEAR(electronic_energy(prepared.terms, *system.scalars) +
                  nuclear_repulsion(reference.at("numbers"), reference.at("positions_bohr")).energy,
              reference.at("energy").get<double>(), 1e-9);

  kernels::dft::Coulomb coulomb = state_of<CoulombState>(system).task(system, Level::kFull);
  coulomb.half_fock = channel.scratch[1];
  prepared.write(coulomb.half_fock, std::vector<double>(coulomb.half_fock.elements()));
  prepared.queue.integrals().project(std::array{coulomb});
  prepared.queue.integrals().add_coulomb(std::array{coulomb});
  EXPECT_LT(largest_difference(symmetrised(coulomb.half_fock), pyscf("coulomb")), 1e-8);
}

TEST_F(WaterMatrices, TheInitialFockMatrixIsPyscfsAndLeavesTheScfAlone) {
  Job job = {.molecule = molecule_of(reference), .outputs = {.forces = false}};
  Job saving = job;
  saving.outputs.matrices.insert(chem::Matrix::kInitialFock);
  Engine engine(cpu(), method_of(reference), kAmpleMemory);
  const std::vector<Finished> answers = run_jobs(engine, {saving, job});
  const std::vector<double>& found = answers[0].result.matrices[chem::Matrix::kInitialFock];
  const std::vector<double> lower = reference.at("matrices").at("initial_fock");
  for (int row = 0, n = 0; row < system.functions; ++row) {
    for (int column = 0; column <= row; ++column)
      ASSERT_NEAR(found.at(row * system.functions + column), lower[n++], 1e-6);
  }
  EXPECT_EQ(answers[0].result.energy, answers[1].result.energy);
}

TEST_F(WaterMatrices, TheGuessHoldsTheAtomsElectrons) {
  const std::vector<double> overlap = pyscf("overlap");
  const std::vector<double> density = prepared.read(channel.density);
  EXPECT_NEAR(std::inner_product(overlap.begin(), overlap.end(), density.begin(), 0.0), 10, 1e-9);
}

}  // namespace
}  // namespace assay::dft
