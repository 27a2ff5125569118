#include "tests/dft/core_potential_fixtures.hpp"

namespace assay::dft::core_test {
namespace {

TEST(CorePotentialOnGpu, MatrixAndGradientEqualPyscfs) { expect_pyscfs_integrals(test::gpu()); }

TEST(CorePotentialOnGpu, ResultsDoNotDependOnTheBatch) { expect_the_same_bits_in_any_batch(test::gpu()); }

}  // namespace
}  // namespace assay::dft::core_test
