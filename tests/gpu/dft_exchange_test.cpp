#include "tests/dft/exchange_cases.hpp"

namespace assay::dft {
namespace {

using namespace test;

TEST(ExchangeOnGpu, MemoryChangesNoResult) {
  expect_memory_to_change_no_result(gpu(), cation(copies_of(water_cluster(4), 4, 20)),
                                    {0, 1 << 27, 1 << 29, std::int64_t{1} << 32});
}

TEST(ExchangeOnGpu, AnIncompleteBuildIsExactOnTheOccupiedOrbitals) {
  expect_incomplete_build_to_be_exact_on_occupied_orbitals(gpu(), cation(water_cluster(3)), 0);
  expect_incomplete_build_to_be_exact_on_occupied_orbitals(gpu(), water_cluster(3), 1 << 30);
}

// The largest cluster has several tiles of functions and of orbitals.
TEST(ExchangeOnGpu, ARoundedBuildIsGoodToSinglePrecision) {
  Method method = on_grid(1);
  method.xc = "wb97x";
  Standalone prepared(gpu(), method, {hydrogen(), cation(water()), water_cluster(5), water_cluster(11)});
  ASSERT_NE(state_of<Exchange>(*prepared.systems.back()).fits.back().rounded_tensor, nullptr);
  const auto focks = [&](double tolerance) {
    build_fock(prepared.queue, prepared.terms, tasks_of(prepared.systems, [&](System& system) {
                 return FockRequest{.system = &system, .level = Level::kCoarse, .tolerance = tolerance};
               }));
    return tasks_of(prepared.systems, [&](System& system) { return prepared.read(system.channels.back().fock); });
  };
  const auto rounded = focks(1e-3);
  const auto precise = focks(0);
  for (std::size_t n = 0; n < precise.size(); ++n) {
    EXPECT_LT(largest_difference(rounded[n], precise[n]), 1e-5) << n;
  }
}

// 1392 functions and 120 orbitals take the coarse fit and the wide tiles.
TEST(ExchangeOnGpu, SeparatedCopiesAddUp) {
  Method method = with_range_separation();
  method.basis = "def2-tzvpd";
  expect_separated_copies_to_add_up(gpu(), method, 24, std::int64_t{16} << 30);
}

// Blocks with several chunks of functions then take the density and tau from the occupied orbitals.
TEST(ExchangeOnGpu, AHybridMetaGgaEqualsTheCpus) {
  Method method = on_grid(0);
  method.xc = "wb97m-v";
  method.basis = "def2-tzvpd";
  const auto fock = [&](device::Device& device) {
    Standalone prepared(device, method, {cation(water_cluster(4))});
    build_fock(prepared.queue, prepared.terms, std::array{FockRequest{prepared.systems.front(), Level::kFull}});
    return prepared.read(prepared.systems.front()->channels.back().fock);
  };
  EXPECT_LT(largest_difference(fock(gpu()), fock(cpu())), 1e-7);
}

TEST(ExchangeOnGpu, ABatchChangesNoBitOfALargeMolecule) {
  expect_batch_to_change_no_bit(gpu(), "wb97x", water_cluster(26), {water(), water_cluster(3)});
}

}  // namespace
}  // namespace assay::dft
