#include "tests/dft/environment_cases.hpp"

namespace assay::dft {
namespace {

TEST(EnvironmentsOnGpu, Solvents) { test::expect_pyscf_solvents(test::gpu()); }
TEST(EnvironmentsOnGpu, TheCavitysResidualStaysOutOfTheEnergy) {
  test::expect_cavity_residual_to_stay_out_of_energy(test::gpu());
}
TEST(EnvironmentsOnGpu, FieldAndCharges) { test::expect_pyscf_field_and_charges(test::gpu()); }
TEST(PropertiesOnGpu, MatchPyscfInAnyBatch) { test::expect_pyscf_properties(test::gpu()); }

}  // namespace
}  // namespace assay::dft
