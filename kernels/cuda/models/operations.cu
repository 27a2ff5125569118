// The small operations: a thread for each cell, or a team for each row.
#include "kernels/cuda/models/launch.cuh"
#include "kernels/cuda/models/own_kernels.hpp"
#include "kernels/math/models/cells.hpp"
#include "kernels/math/models/fp8.hpp"
#include "kernels/math/models/images.hpp"
#include "kernels/math/models/int8.hpp"
#include "kernels/math/models/rows.hpp"

namespace assay::kernels::models::on_gpu {
namespace {

constexpr int kCellThreads = 256;

template <typename Op>
constexpr int kRowThreads = Op::kTeam > 128 ? Op::kTeam : 128;

template <typename T, typename Op>
__global__ void __launch_bounds__(kCellThreads) cell_kernel(const Op op, const Extent extent) {
  wait_for_earlier_kernels();
  let_next_kernel_start();
  // From the end, which the product before has left in the cache, to the start, which the next one reads first.
  const std::int64_t cell = std::int64_t{gridDim.x - 1 - blockIdx.x} * kCellThreads + threadIdx.x;
  const std::int64_t row = cell / extent.columns;
  if (row < extent.rows) apply<T>(op, row, static_cast<int>(cell - row * extent.columns));
}

template <typename T, typename Op>
__global__ void __launch_bounds__(kRowThreads<Op>) row_kernel(const Op op) {
  wait_for_earlier_kernels();
  let_next_kernel_start();
  const std::int64_t row = std::int64_t{blockIdx.x} * (kRowThreads<Op> / Op::kTeam) + threadIdx.x / Op::kTeam;
  if (row < op.rows) apply_row<T>(op, row, Team<Op::kTeam>{});
}

template <typename Op>
concept HasCells = requires(const Op& op) { op.extent(); };

template <typename T, typename Op>
void start(const Op& op, Stream& stream) {
  if constexpr (HasCells<Op>) {
    const Extent extent = op.extent();
    launch<cell_kernel<T, Op>>({blocks_for(extent.rows * extent.columns, kCellThreads), kCellThreads}, stream, op,
                               extent);
  } else {
    launch<row_kernel<T, Op>>({blocks_for(op.rows, kRowThreads<Op> / Op::kTeam), kRowThreads<Op>}, stream, op);
  }
}

}  // namespace

void run_operation(const Operation& operation, DataType type, Stream& stream) {
  with_type(type, [&](auto element) {
    using T = decltype(element);
    std::visit([&](const auto& op) { start<T>(op, stream); }, operation);
  });
}

}  // namespace assay::kernels::models::on_gpu
