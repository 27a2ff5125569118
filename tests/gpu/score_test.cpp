#include <cmath>
#include <deque>
#include <random>

#include "device/buffer.hpp"
#include "device/dft_kernels.hpp"
#include "tests/score/cases.hpp"

namespace assay::test {
namespace {

using kernels::dft::Eigenproblem;
using kernels::dft::Matrix;

TEST(GpuScore, MatchesPyscfFreshAndCached) { expect_sphnet_dump_to_match_pyscf("cuda"); }
TEST(GpuScore, MatchesPyscfForAnOpenShell) { expect_open_shell_hybrid_to_match_pyscf("cuda"); }

/// Eigenvalues, and then the magnitudes of the whole padded matrix, for a batch, a few of one size, and one alone.
std::vector<double> eigensolutions(device::Device& device) {
  const auto stream = device.make_stream();
  std::mt19937 random(1);
  std::normal_distribution<double> element;
  std::deque<device::Buffer<double>> memory;
  std::vector<Eigenproblem> problems;
  for (const int rank : {1, 7, 33, 40, 41, 50, 63, 64, 64, 130}) {
    std::vector<double> values(Matrix{nullptr, rank + 1}.elements());
    const Matrix matrix = {values.data(), rank + 1};
    for (int row = 0; row < rank; ++row) {
      for (int column = 0; column <= row; ++column) matrix(row, column) = matrix(column, row) = element(random);
    }
    problems.push_back({{memory.emplace_back(to_device(device, *stream, values)).data(), matrix.size}, rank});
  }
  std::vector<double> all;
  for (const auto& values : make_eigensolver(device, *stream)->diagonalise(problems))
    all.insert(all.end(), values.begin(), values.end());
  for (const auto& buffer : memory) {
    for (const double value : to_host(*stream, buffer)) all.push_back(std::fabs(value));
  }
  return all;
}

TEST(GpuEigensolver, EqualsItsTwinAtMixedSizes) {
  const std::vector<double> expected = eigensolutions(cpu());
  const std::vector<double> got = eigensolutions(gpu());
  ASSERT_EQ(got.size(), expected.size());
  for (std::size_t n = 0; n < got.size(); ++n) ASSERT_NEAR(got[n], expected[n], 1e-10) << n;
}

}  // namespace
}  // namespace assay::test
