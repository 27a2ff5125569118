// The general product on the GPU against BLAS, on shapes round the edges of the tiles and their bands.
#include "base/round_up.hpp"
#include "tests/dft/fixtures.hpp"

namespace assay::kernels::dft {
namespace {

/// The result with its padding. `task` has the sizes and flags, and the operands are random. Their padding is NaN.
std::vector<double> product_on(device::Device& device, GeneralProduct task) {
  assay::dft::DeviceQueue queue(device, chem::find_functional("pbe"));
  std::mt19937 random(5);
  std::normal_distribution<double> normal;
  std::deque<device::Buffer<double>> buffers;
  const auto fill = [&](auto& operand, std::int64_t rows, std::int64_t columns, double padding, bool triangular) {
    if (operand.transposed) std::swap(rows, columns);
    operand.row_stride = round_up(columns + 3, 2);
    operand.batch_stride = (rows + 1) * operand.row_stride;
    std::vector<double> values(task.batch * operand.batch_stride, padding);
    for (std::int64_t n = 0; n < std::ssize(values); ++n) {
      const std::int64_t row = n % operand.batch_stride / operand.row_stride;
      const std::int64_t column = n % operand.row_stride;
      if (row < rows && column < columns) values[n] = triangular && column < row ? 0 : normal(random);
    }
    operand.data = buffers.emplace_back(device::to_device(device, queue.stream(), values)).data();
  };
  fill(task.a, task.rows, task.depth, NAN, false);
  fill(task.b, task.depth, task.columns, NAN, task.triangular);
  fill(task.out, task.rows, task.columns, 7, false);
  queue.exchange().multiply(task);
  return test::fetch(queue.stream(), task.out.data, task.batch * task.out.batch_stride);
}

void expect_twins(const GeneralProduct& task) {
  EXPECT_LT(test::largest_difference(product_on(test::gpu(), task), product_on(test::cpu(), task)), 1e-11)
      << task.rows << " x " << task.columns << " x " << task.depth << ", transposes " << task.a.transposed
      << task.b.transposed;
}

TEST(DftGeneralProduct, AnyShapeAndTranspose) {
  constexpr std::array<std::array<int, 4>, 6> kShapes = {
      {{1, 1, 1, 1}, {33, 7, 17, 3}, {64, 64, 32, 1}, {65, 130, 47, 2}, {255, 381, 33, 2}, {4501, 131, 75, 1}}};
  for (const auto [rows, columns, depth, batch] : kShapes) {
    for (const int transposed : {0, 1, 2}) {
      expect_twins({.out = {},
                    .a = {nullptr, 0, 0, transposed == 1},
                    .b = {nullptr, 0, 0, transposed == 2},
                    .rows = rows,
                    .columns = columns,
                    .depth = depth,
                    .scale = -0.5,
                    .keep = depth % 3 == 0 ? 0.0 : 2.0,
                    .batch = batch});
    }
  }
}

TEST(DftGeneralProduct, ATriangularFactor) {
  for (const auto& [rows, size] : {std::pair{5, 32}, std::pair{130, 160}, std::pair{2200, 288}}) {
    for (const bool transposed : {false, true}) {
      expect_twins({.out = {},
                    .a = {},
                    .b = {nullptr, 0, 0, transposed},
                    .rows = rows,
                    .columns = size,
                    .depth = size,
                    .triangular = true});
    }
  }
}

}  // namespace
}  // namespace assay::kernels::dft
