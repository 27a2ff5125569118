// Products whose result is small and whose sums are long: each block takes one tile over a part of the sum.
#include "kernels/cuda/dft/exchange.hpp"
#include "kernels/cuda/dft/pipeline.cuh"
#include "kernels/math/exchange.hpp"

namespace assay::kernels::dft::on_cuda {
namespace {

template <int kSize>
struct Operands {
  double a[kSize * kStepDepth];
  double b[kSize * kStepDepth];
};

/// How many members of the batch, and how much of their rows, one block sums over.
struct Share {
  int members;
  int length;
};

/// A warp holds 32 rows and half of the columns of a square tile. blockIdx.x runs over the tiles, y along the rows and
/// z over the batch.
template <int kSize>
__global__ void __launch_bounds__(2 * kSize, kSize == 64 ? 4 : 1)
    gram_kernel(const __grid_constant__ Gram task, Share share) {
  constexpr int kRowsPerPass = kSize / 4;
  const auto index = static_cast<int>(blockIdx.x);
  const auto across = static_cast<int>(blocks_for(task.columns, kSize));
  int2 corner = {index / across, index % across};
  if (task.symmetric()) {
    for (corner = {0, index}; corner.y > corner.x;) corner.y -= ++corner.x;
  }
  corner = {corner.x * kSize, corner.y * kSize};
  const int first_member = static_cast<int>(blockIdx.z) * share.members;
  const int first_k = static_cast<int>(blockIdx.y) * share.length;
  const int length = min(share.length, task.length - first_k);

  const auto own_row = static_cast<int>(threadIdx.x / 8);
  const auto own_k = static_cast<int>(threadIdx.x % 8 * 2);
  const auto start_of = [&](const Strided<const double>& operand, int first_row) {
    return operand.data + first_member * operand.batch_stride + (first_row + own_row) * operand.row_stride + first_k +
           own_k;
  };
  const double* a = start_of(task.a, corner.x);
  const double* b = start_of(task.b, corner.y);
  int k = 0;
  const auto fetch = [&](int /*step*/, Operands<kSize>& stage) {
#pragma unroll
    for (int first = 0; first < kSize; first += kRowsPerPass) {
      const int row = first + own_row;
      if (corner.x + row < task.out.size)
        __pipeline_memcpy_async(stage.a + AlongK::place(row, own_k), a + first * task.a.row_stride + k, 16);
      if (corner.y + row < task.columns)
        __pipeline_memcpy_async(stage.b + AlongK::place(row, own_k), b + first * task.b.row_stride + k, 16);
    }
    k += kStepDepth;
    if (k < length) return;
    k = 0;
    a += task.a.batch_stride;
    b += task.b.batch_stride;
  };

  // Idle warps differ from block to block, which spreads the work over the four tensor cores.
  const int part = (warp_index() + static_cast<int>(blockIdx.x + blockIdx.y + blockIdx.z)) % (kSize / 16);
  WarpProduct<kSize / 2> product(part % (kSize / 32) * 32, part / (kSize / 32) * (kSize / 2));
  const bool active = corner.x + product.row < task.out.size && corner.y + product.column < task.columns &&
                      !(task.symmetric() && corner.y + product.column > corner.x + product.row + 31);
  const int steps = min(share.members, task.batch - first_member) * (length / kStepDepth);
  run_pipeline<Operands<kSize>>(steps, fetch, [&](const Operands<kSize>& stage, int half) {
    if (active) product.add(stage.a, stage.b, half);
  });
  if (!active) return;
  product.for_each([&](int row, int column, double2 sums) {
    add_gram_element(task, corner.x + row, corner.y + column, sums.x);
    add_gram_element(task, corner.x + row, corner.y + column + 1, sums.y);
  });
}

template <int kSize>
void launch_gram(Launcher& launcher, const Gram& task, int least_length) {
  constexpr int kEnoughBlocks = 2048;
  const auto down = static_cast<int>(blocks_for(task.out.size, kSize));
  const int tiles = task.symmetric() ? down * (down + 1) / 2 : down * static_cast<int>(blocks_for(task.columns, kSize));
  const std::int64_t depth =
      std::max<std::int64_t>(least_length, std::int64_t{task.batch} * task.length * tiles / kEnoughBlocks);
  const auto parts = static_cast<int>(std::max<std::int64_t>(1, task.length / depth));
  const Share share = {static_cast<int>(std::max<std::int64_t>(1, depth / task.length)),
                       kStepDepth * static_cast<int>(blocks_for(task.length, kStepDepth * parts))};
  const dim3 grid(tiles, blocks_for(task.length, share.length), blocks_for(task.batch, share.members));
  launch_pipelined<Operands<kSize>>(gram_kernel<kSize>, grid, kSize / 16, launcher, task, share);
}

}  // namespace

// Wide tiles read half as much, but waste more at the diagonal and the edges.
void add_gram_on(Launcher& launcher, const Gram& task) {
  constexpr int kLeastForWideTiles = 900;
  if (task.out.size < kLeastForWideTiles) {
    launch_gram<64>(launcher, task, 256);
  } else {
    launch_gram<128>(launcher, task, 1024);
  }
}

}  // namespace assay::kernels::dft::on_cuda
