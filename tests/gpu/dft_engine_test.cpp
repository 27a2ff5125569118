// The integral and grid operations on the GPU against their CPU twins, and the whole engine against PySCF.
#include "dft/kohn_sham.hpp"
#include "dft/terms/coulomb.hpp"
#include "dft/terms/grid.hpp"
#include "tests/dft/dispersion_cases.hpp"
#include "tests/dft/fixtures.hpp"
#include "tests/dft/inverse_root_cases.hpp"
#include "tests/drivers/state_cases.hpp"

namespace assay::dft {
namespace {

using namespace test;
using kernels::dft::Field;

Quadrature semilocal(const System& system) { return state_of<GridState>(system).semilocal.value_or(Quadrature()); }
kernels::dft::Grid full_grid(const System& system) { return semilocal(system).grids.full; }
double* projection(const System& system) { return state_of<CoulombState>(system).projection; }

/// A mixed batch on both backends, with tau and exact exchange. The cluster's blocks span several chunks, and copper
/// brings i functions.
class DftTwins : public testing::Test {
 protected:
  static Method method() {
    Method method = on_grid(1);
    method.basis = "def2-tzvp";
    method.xc = "m06-2x";
    method.grid_response = true;
    return method;
  }

  template <typename Read>
  void expect_same(const char* what, double tolerance, const Read& read) {
    for (std::size_t n = 0; n < molecules.size(); ++n) {
      const std::vector<double> expected = read(host, *host.systems[n]);
      EXPECT_LT(largest_difference(read(card, *card.systems[n]), expected), tolerance) << what << " of molecule " << n;
      EXPECT_NE(expected, std::vector<double>(expected.size())) << what;
    }
  }

  void build(Level level) {
    for (Standalone* side : {&host, &card}) {
      build_fock(side->queue, side->terms,
                 tasks_of(side->systems, [&](System& system) { return FockRequest{&system, level}; }));
    }
  }

  std::vector<chem::Molecule> molecules = {cation(water()), water_cluster(4), {{29, 1}, {{0, 0, 0}, {1.1, 1.5, 2.1}}}};
  Standalone host{cpu(), method(), molecules};
  Standalone card{gpu(), method(), molecules};
};

TEST_F(DftTwins, ABuildThatNeedNotBePreciseIsGoodToSinglePrecision) {
  for (const Level level : kLevels) {
    for (System* system : card.systems) {
      const auto fock = [&](bool precise) {
        build_fock(card.queue, card.terms,
                   std::array{FockRequest{.system = system, .level = level, .tolerance = precise ? 0 : 1e-3}});
        return card.read(system->channels.back().fock);
      };
      const double difference = largest_difference(fock(false), fock(true));
      EXPECT_LT(difference, 1e-5);
      const bool has_floats = card.queue.rounded_exchange() != nullptr;
      EXPECT_EQ(difference > 1e-10, has_floats || level == Level::kFull) << "the full level also screens loosely";
    }
  }
}

TEST(DftOnGpu, AddsRoughChangesOfTheCoulombMatrix) { expect_rough_changes_to_follow_the_coarse_level(gpu()); }

TEST(DftOnGpu, KeepsTheEnergyWhenTheMatrixMayBeRounded) { expect_matrix_tolerance_to_leave_the_energy(gpu()); }

TEST(DftOnGpu, ExtrapolatesVv10OverASmallStep) { expect_vv10_to_be_extrapolated(gpu()); }

TEST(DftOnGpu, InverseRootsDropSmallEigenvalues) { expect_inverse_roots_to_drop_small_eigenvalues(gpu()); }

TEST_F(DftTwins, SetUpFockBuildsAndGradient) {
  expect_same("guess", 1e-15, [](Standalone& p, System& s) { return p.read(s.channels.back().density); });
  expect_same("overlap", 1e-11, [](Standalone& p, System& s) { return p.read(s.overlap); });
  expect_same("core", 1e-9, [](Standalone& p, System& s) { return p.read(s.core); });
  expect_same("weights", 1e-10, [](Standalone& p, System& s) {
    return fetch(p.queue.stream(), full_grid(s).weights, full_grid(s).point_count());
  });

  // The coarse level screens so loosely that a primitive on the threshold shows.
  build(Level::kCoarse);
  expect_same("coarse Fock", 1e-4, [](Standalone& p, System& s) { return p.read(s.channels.back().fock); });

  build(Level::kFull);
  expect_same("projection", 1e-9, [](Standalone& p, System& s) {
    return fetch(p.queue.stream(), projection(s), s.metrics.front().factor.size);
  });
  expect_same("potential", 1e-9, [](Standalone& p, System& s) {
    return fetch(p.queue.stream(), &semilocal(s).fields.at(s.channels.size() - 1)->scalar,
                 full_grid(s).point_count() * static_cast<int>(sizeof(Field) / sizeof(double)));
  });
  expect_same("Fock", 1e-7, [](Standalone& p, System& s) { return p.read(s.channels.back().fock); });
  expect_same("energies", 1e-8, [](Standalone& p, System& s) {
    return fetch(p.queue.stream(), &s.scalars->core_energy, 1 + kMaxTerms * kEnergiesPerTerm);
  });

  for (Standalone* side : {&host, &card}) {
    side->queue.integrals().add_first_moment(
        tasks_of(side->systems, [](System& s) { return kernels::dft::FirstMoment{s.pairs.gaussians, projection(s)}; }));
    add_gradient(side->terms,
                 tasks_of(side->systems, [](System& s) { return GradientRequest{&s, s.channels.back().fock}; }));
  }
  expect_same("moment", 1e-9, [](Standalone& p, System& s) { return fetch(p.queue.stream(), projection(s), 3); });
  expect_same("gradient", 1e-6,
              [](Standalone& p, System& s) { return fetch(p.queue.stream(), s.gradient, 3 * s.atom_count); });

  for (Standalone* side : {&host, &card}) {
    side->queue.matrices().combine(
        tasks_of(side->systems, [](System& s) { return kernels::dft::Combination{.out = s.metrics.front().factor}; }));
    side->queue.integrals().metric(
        tasks_of(side->systems, [](System& s) { return kernels::dft::Metric{s.fit, s.metrics.front().factor}; }));
  }
  expect_same("metric", 1e-10, [](Standalone& p, System& s) {
    std::vector<double> values = p.read(s.metrics.front().factor);
    const Matrix matrix = {values.data(), s.metrics.front().factor.size};
    for (int row = 0; row < matrix.size; ++row) std::fill(&matrix(row, row) + 1, &matrix(row, 0) + matrix.size, 0);
    return values;
  });
}

TEST(DftOnGpu, ForcesInFloatsAreThoseOfTheCpu) {
  for (const char* xc : {"pbe", "m06-2x"}) {
    Method method = on_grid(2);
    method.xc = xc;
    std::vector<std::vector<double>> gradients;
    for (device::Device* device : {&cpu(), &gpu()}) {
      Standalone side(*device, method, {water_cluster(6)});
      System& system = *side.systems.front();
      ASSERT_TRUE(system.first_float_order == 3 && system.floats_suffice(3e-5));
      build_fock(side.queue, side.terms, std::array{FockRequest{&system, Level::kFull}});
      add_gradient(side.terms, std::array{GradientRequest{&system, system.channels.front().fock}});
      gradients.push_back(fetch(side.queue.stream(), system.gradient, 3 * system.atom_count));
    }
    EXPECT_LT(largest_difference(gradients[0], gradients[1]), 1e-6) << xc;
  }
}

TEST(DftOnGpu, ReproducesPyscf) { expect_pyscf_results(gpu()); }

TEST(DftOnGpu, StabilityEqualsPySCFs) { expect_pyscf_stability(gpu()); }
TEST(DftOnGpu, FollowsAnInstability) { expect_instability_to_be_followed(gpu()); }
TEST(DftOnGpu, StatesHaveTheSameBitsInAnyBatch) { expect_states_to_ignore_the_batch(gpu()); }
TEST(DftOnGpu, TheGridCountsTheElectrons) { expect_grid_to_count_electrons(gpu()); }
TEST(DftOnGpu, MinimisesWhereDiagonalisingStalls) { expect_minimiser_to_converge(gpu()); }

TEST(DftOnGpu, ARestartGivesTheSameResultsInFewerCycles) { expect_restarts_to_save_cycles(gpu()); }

TEST(DftOnGpu, FitsWithASingularMetric) { expect_singular_metric_to_fit_alike(gpu()); }

TEST(DftOnGpu, GivesEachMoleculeItsOwnDispersion) { expect_own_dispersion_in_a_batch(gpu(), 100); }

TEST(DftOnGpu, GivesTheSameBitsAloneAndInABatch) {
  std::vector<chem::Molecule> others;
  others.reserve(60);
  for (int n = 0; n < 60; ++n) others.push_back(n % 3 == 0 ? hydrogen() : water_cluster(1 + n % 9));
  others.push_back(cation(water()));
  for (const char* xc : {"pbe", "b3lyp", "r2scan"}) expect_batch_to_change_no_bit(gpu(), xc, water_cluster(8), others);
}

}  // namespace
}  // namespace assay::dft
