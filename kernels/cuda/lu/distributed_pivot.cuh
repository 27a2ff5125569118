// One column of a panel that is distributed over ranks: the offer before their exchange, the elimination after it.
#pragma once

#include <cstdint>

#include "kernels/api/lu.hpp"
#include "kernels/cuda/lu/launch.cuh"
#include "kernels/cuda/lu/warp_argmax.cuh"

namespace assay::kernels::cuda {

struct Candidate {
  std::uint64_t key;
  std::int64_t row;
};

/// The blocks' results in one search. The last block to finish picks the best.
struct PivotSearch {
  Candidate of_block[kLuThreads];
  unsigned arrived;
};

/// Returns the block's best candidate in every thread.
__device__ inline Candidate best_in_block(Candidate own) {
  constexpr int kWarps = kLuThreads / kLanes;
  __shared__ Candidate of_warp[kWarps];
  const auto lane = static_cast<int>(threadIdx.x % kLanes);
  __syncthreads();
  if (lane == lane_of_largest(own.key)) of_warp[threadIdx.x / kLanes] = own;
  __syncthreads();
  return of_warp[lane_of_largest(lane < kWarps ? of_warp[lane].key : 0)];
}

__device__ inline bool arrives_last(PivotSearch* search, Candidate best) {
  bool last = false;
  if (threadIdx.x == 0) {
    search->of_block[blockIdx.x] = best;
    __threadfence();
    last = atomicInc(&search->arrived, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  return __syncthreads_or(static_cast<int>(last)) != 0;
}

/// Takes at most kLuThreads blocks.
static __global__ void __launch_bounds__(kLuThreads)
    offer_pivot_kernel(Strip strip, int column, std::int64_t first_row, double* offer, PivotSearch* search) {
  Candidate best{0, 0};
  for (std::int64_t i = first_row + thread_in_grid(); i < strip.panel.rows; i += std::int64_t{gridDim.x} * kLuThreads) {
    if (const std::uint64_t key = magnitude_key(strip.panel(i, column)); key > best.key) best = {key, i};
  }
  if (!arrives_last(search, best_in_block(best))) return;
  best = best_in_block(threadIdx.x < gridDim.x ? search->of_block[threadIdx.x] : Candidate{0, 0});
  if (threadIdx.x == 0) {
    offer[PivotOffer::kMagnitude] = best.key == 0 ? -1 : fabs(strip.panel(best.row, column));
    offer[PivotOffer::kPanelRow] = static_cast<double>(best.row);
    offer[PivotOffer::kMatrixRow] = static_cast<double>(strip.row_ids[best.row]);
  }
  for (std::int64_t j = threadIdx.x; j < strip.panel.columns; j += kLuThreads) {
    offer[PivotOffer::kValues + j] = strip.panel(best.row, j);
  }
}

static __global__ void accept_pivot_kernel(Strip strip, int column, MatrixView<double> offers, int me) {
  const std::int64_t j = thread_in_grid();
  if (j >= strip.panel.columns) return;
  const int winner = best_offer(offers);
  const auto row = static_cast<std::int64_t>(offers(winner, PivotOffer::kPanelRow));
  if (winner == me || row < strip.panel.columns) strip.panel(row, j) = strip.panel(column, j);
  strip.panel(column, j) = offers(winner, PivotOffer::kValues + j);
  if (j == 0) strip.pivots[column] = static_cast<std::int64_t>(offers(winner, PivotOffer::kMatrixRow));
}

/// Neighbouring lanes share a row, so that their accesses fall into the same sectors.
inline constexpr int kLanesPerRow = 4;

static __global__ void eliminate_kernel(Strip strip, int column) {
  const MatrixView<double> panel = strip.panel;
  const std::int64_t i = column + 1 + (thread_in_grid() / kLanesPerRow);
  const double multiplier = i < panel.rows ? panel(i, column) * pivot_reciprocal(panel(column, column)) : 0;
  __syncwarp();
  if (i >= panel.rows) return;
  for (int j = column + static_cast<int>(threadIdx.x % kLanesPerRow); j < strip.end; j += kLanesPerRow) {
    panel(i, j) = j == column ? multiplier : panel(i, j) - (multiplier * panel(column, j));
  }
}

}  // namespace assay::kernels::cuda
