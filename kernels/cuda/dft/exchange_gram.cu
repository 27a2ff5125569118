// Products whose result is small and whose sums are long: each block takes one tile over a part of the sum.
#include "kernels/cuda/dft/exchange.hpp"
#include "kernels/cuda/dft/pipeline.cuh"
#include "kernels/math/exchange.hpp"

namespace assay::kernels::dft::on_cuda {
namespace {

/// Odd rows swap their halves, so that two rows' fragments never share a bank.
template <int kSize>
struct Operands {
  double values[2][kSize][kStepDepth];

  __device__ __forceinline__ double* at(int operand, int row, int k) {
    return &values[operand][row][k ^ (row % 2 * 8)];
  }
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
  constexpr int kFragments = kSize / 16;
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
        __pipeline_memcpy_async(stage.at(0, row, own_k), a + first * task.a.row_stride + k, 16);
      if (corner.y + row < task.columns)
        __pipeline_memcpy_async(stage.at(1, row, own_k), b + first * task.b.row_stride + k, 16);
    }
    k += kStepDepth;
    if (k < length) return;
    k = 0;
    a += task.a.batch_stride;
    b += task.b.batch_stride;
  };

  // Idle warps differ from block to block, which spreads the work over the four tensor cores.
  const int part = (warp_index() + static_cast<int>(blockIdx.x + blockIdx.y + blockIdx.z)) % (kSize / 16);
  const int row = part % (kSize / 32) * 32;
  const int column = part / (kSize / 32) * (kSize / 2);
  const bool active = corner.x + row < task.out.size && corner.y + column < task.columns &&
                      !(task.symmetric() && corner.y + column > corner.x + row + 31);
  const int g = lane_index() / 4;
  const int t = lane_index() % 4;
  double sums[2][kFragments][4] = {};
  const int steps = min(share.members, task.batch - first_member) * (length / kStepDepth);
  run_pipeline<Operands<kSize>>(steps, fetch, [&](Operands<kSize>& stage, int first) {
    if (!active) return;
    double2 rows[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) rows[i] = pair_at(stage.at(0, row + 8 * i + g, first + 2 * t));
#pragma unroll
    for (int j = 0; j < kFragments; ++j) {
      const double2 columns = pair_at(stage.at(1, column + 8 * j + g, first + 2 * t));
      mma(sums[0][j], rows[0], rows[1], columns);
      mma(sums[1][j], rows[2], rows[3], columns);
    }
  });
  if (!active) return;
#pragma unroll
  for (int n = 0; n < 8 * kFragments; ++n) {
    const int j = n / 8;
    const int i = n / 2 % 4;
    add_gram_element(task, corner.x + row + 8 * i + g, corner.y + column + 8 * j + 2 * t + n % 2,
                     sums[i / 2][j][i % 2 * 2 + n % 2]);
  }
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
