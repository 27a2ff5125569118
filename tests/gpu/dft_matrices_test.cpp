// Each batched matrix operation on the GPU against its CPU twin, on sizes round the edges of the tiles.
#include <functional>

#include "tests/dft/fixtures.hpp"

namespace assay::kernels::dft {
namespace {

constexpr std::array kSizes = {1, 7, 32, 33, 64, 65, 130, 222};

/// Two random symmetric matrices of one size, of which `a` is positive definite, and room for results.
struct Operands {
  Matrix a;
  Matrix b;
  Matrix out;
  double* spare;
};

using Operation = std::function<void(MatrixKernels&, const std::vector<Operands>&)>;

/// `a` and `out` of all sizes after the operation.
std::vector<double> results_on(device::Device& device, const Operation& operation) {
  assay::dft::DeviceQueue queue(device, chem::find_functional("pbe"));
  std::mt19937 random(3);
  std::normal_distribution<double> normal;
  std::deque<device::Buffer<double>> buffers;
  const auto matrix = [&](int size, double scale, double diagonal) {
    std::vector<double> values(Matrix{nullptr, size}.elements());
    const Matrix host = {values.data(), size};
    for (int row = 0; row < size; ++row) {
      for (int column = 0; column <= row; ++column) {
        host(row, column) = host(column, row) =
            scale * normal(random) / std::sqrt(size) + (row == column ? diagonal : 0);
      }
    }
    return Matrix{buffers.emplace_back(device::to_device(device, queue.stream(), values)).data(), size};
  };
  std::vector<Operands> all;
  all.reserve(kSizes.size());
  for (const int size : kSizes)
    all.push_back({matrix(size, 1, 5), matrix(size, 1, 0), matrix(size, 0, 0), matrix(64, 0, 0).data});
  operation(queue.matrices(), all);
  std::vector<double> results;
  for (const Operands& operands : all) {
    for (const Matrix& result : {operands.a, operands.out}) {
      const std::vector<double> values = test::fetch(queue.stream(), result.data, result.elements());
      results.insert(results.end(), values.begin(), values.end());
    }
  }
  return results;
}

void expect_twins(const Operation& operation, double tolerance = 1e-12) {
  const std::vector<double> on_cpu = results_on(test::cpu(), operation);
  EXPECT_LT(test::largest_difference(results_on(test::gpu(), operation), on_cpu), tolerance);
  EXPECT_NE(on_cpu, results_on(test::cpu(), [](auto&, const auto&) {}));
}

template <typename Make>
auto each(const std::vector<Operands>& all, const Make& make) {
  std::vector<decltype(make(all.front()))> tasks;
  std::transform(all.begin(), all.end(), std::back_inserter(tasks), make);
  return tasks;
}

TEST(DftMatrices, Products) {
  for (const Symmetry symmetry : {Symmetry::kNone, Symmetry::kSymmetric, Symmetry::kCommutator}) {
    expect_twins([&](MatrixKernels& kernels, const auto& all) {
      kernels.multiply(each(all, [&](const Operands& m) { return Product{m.out, m.a.data, m.b.data, 0.5, symmetry}; }));
    });
  }
}

TEST(DftMatrices, CombinationsAndTransposes) {
  expect_twins([](MatrixKernels& kernels, const auto& all) {
    kernels.multiply(each(all, [](const Operands& m) { return Product{m.out, m.a.data, m.b.data}; }));
    kernels.combine(each(all, [](const Operands& m) {
      return Combination{m.a, {Term{m.a.data, 2}, Term{m.out.data, -1, true}, Term{m.b.data, 3}}, 0.25, m.a.size / 2};
    }));
    for (const Operands& m : all) kernels.transpose(m.out);
  });
}

TEST(DftMatrices, DotProducts) {
  expect_twins([](MatrixKernels& kernels, const auto& all) {
    kernels.dot(
        each(all, [](const Operands& m) { return DotProduct{m.out.data, m.a.data, m.b.data, m.a.elements()}; }));
  });
}

TEST(DftMatrices, InverseCholeskyAndItsSolve) {
  expect_twins([](MatrixKernels& kernels, const auto& all) {
    kernels.invert_cholesky(each(all, [](const Operands& m) { return InverseCholesky{m.a, m.spare, &m.out(2, 0)}; }));
    kernels.solve(
        each(all, [](const Operands& m) { return FactoredSolve{m.a, true, m.b.data, &m.out(0, 0), &m.out(1, 0)}; }));
  });
}

TEST(DftMatrices, CholeskyFlagsAnIndefiniteMatrix) {
  expect_twins([](MatrixKernels& kernels, const auto& all) {
    kernels.invert_cholesky(each(all, [](const Operands& m) { return InverseCholesky{m.b, m.spare, m.out.data}; }));
  });
}

TEST(DftMatrices, Purification) {
  for (const auto goal : {Purification::Goal::kLowestEigenvectors, Purification::Goal::kDominantEigenvector}) {
    expect_twins(
        [&](MatrixKernels& kernels, const auto& all) {
          const auto tasks = each(all, [&](const Operands& m) {
            return Purification{goal, m.a, m.b.data, m.spare, m.a.size, 1 + m.a.size / 4};
          });
          EXPECT_EQ(kernels.purify(tasks), std::vector<bool>(all.size(), true));
        },
        1e-10);
  }
}

// The eigenvalues of `a` lie between 3 and 7, and the gap near 4.2.
TEST(DftMatrices, PurificationWithARangeForTheGap) {
  const auto purify = [](MatrixKernels& kernels, const auto& all, std::array<double, 2> range) {
    const Operands& m = all.back();
    const Purification task = {Purification::Goal::kLowestEigenvectors, m.a, m.b.data, m.spare, m.a.size, 56, range};
    return kernels.purify(std::array{task}) == std::vector{true};
  };
  expect_twins([&](MatrixKernels& kernels, const auto& all) { EXPECT_TRUE(purify(kernels, all, {4, 4.5})); }, 1e-10);
  results_on(test::gpu(), [&](MatrixKernels& kernels, const auto& all) { EXPECT_FALSE(purify(kernels, all, {5, 6})); });
}

TEST(DftMatrices, EigenvectorsGiveTheSameFunctionOfAMatrix) {
  expect_twins([](MatrixKernels& kernels, const auto& all) {
    for (const Operands& m : all) {
      kernels.scale_rows(m.b, kernels.diagonalise(m.b, m.b.size));
      kernels.transpose(m.b);
      kernels.multiply(std::array{Product{m.out, m.b.data, m.b.data}});
    }
  });
}

}  // namespace
}  // namespace assay::kernels::dft
