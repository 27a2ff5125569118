// LU with partial pivoting of a tall strip in one launch. The strip stays in registers, a few rows to a thread. For
// each column every block writes its best row to global memory and reads the other blocks' candidates, so all blocks
// must be resident at once. Rows do not move until the end: a swap only exchanges two rows' positions.
#pragma once

#include <cstdint>

#include "kernels/api/lu.hpp"
#include "kernels/cuda/lu/warp_argmax.cuh"

namespace assay::kernels::cuda {

inline constexpr int kStripThreads = 256;
inline constexpr int kStripWarps = kStripThreads / kLanes;
inline constexpr int kMaxStripBlocks = 128;
inline constexpr int kNoPosition = -1;

/// One entry of a block's candidate row. It is written and read as one 16-byte word, so a current tag proves a current
/// value and no fence is needed.
struct alignas(16) TaggedEntry {
  double value;
  int position;
  unsigned tag;
};

/// Each block's candidate for the pivot row. Columns alternate between two sets: no block can be more than one column
/// ahead of another.
struct PivotExchange {
  TaggedEntry candidates[2][kMaxStripBlocks][kLanes];
};

__device__ inline void store_entry(TaggedEntry* to, TaggedEntry entry) {
  const std::uint64_t label = (std::uint64_t{entry.tag} << 32U) | static_cast<unsigned>(entry.position);
  asm volatile("{.reg .b128 w; mov.b128 w, {%1, %2}; st.relaxed.gpu.global.b128 [%0], w;}" ::"l"(to),
               "l"(__double_as_longlong(entry.value)), "l"(label)
               : "memory");
}

__device__ inline TaggedEntry load_entry(const TaggedEntry* from) {
  std::int64_t value = 0;
  std::uint64_t label = 0;
  asm volatile("{.reg .b128 w; ld.relaxed.gpu.global.b128 w, [%2]; mov.b128 {%0, %1}, w;}"
               : "=l"(value), "=l"(label)
               : "l"(from)
               : "memory");
  return {__longlong_as_double(value), static_cast<int>(label), static_cast<unsigned>(label >> 32U)};
}

__device__ inline std::uint64_t candidate_key(double value, int position) {
  return position == kNoPosition ? 0 : magnitude_key(value);
}

/// A warp moves 32 x 8 entries at a time between memory order (8 lanes along a row) and a row for each lane.
inline constexpr int kTileColumns = 8;
inline constexpr int kTileRowsPerPass = kLanes / kTileColumns;

template <int Width>
struct StripShared {
  double tiles[kStripWarps][kLanes][kTileColumns + 1];
  alignas(16) double warp_rows[kStripWarps][Width];
  int warp_positions[kStripWarps];
  alignas(16) double pivot_row[Width];  ///< The pivot's reciprocal, the entries right of it, then zeros.
  int pivots[Width];
  RowMove moves[Width];
};

/// A thread's rows. Each elimination rotates them left by one, so that the current column is always entry 0 and the
/// loop over columns indexes registers by constants without being unrolled.
template <int Width, int Rows>
class StripRows {
 public:
  __device__ StripRows(const Strip& strip, StripShared<Width>& shared) : strip_(strip), shared_(shared) {}

  __device__ void load() {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      const int first = strip_.begin + (((static_cast<int>(blockIdx.x) * Rows) + r) * kStripThreads) + (warp_ * kLanes);
      positions_[r] = first + lane_ < strip_.panel.rows ? first + lane_ : kNoPosition;
#pragma unroll
      for (int c = 0; c < Width; ++c) {
        const int row = first + tile_row(c % kTileColumns);
        const int column = strip_.begin + (c / kTileColumns * kTileColumns) + tile_column();
        values_[r][c] = row < strip_.panel.rows && column < strip_.end ? strip_.panel(row, column) : 0;
      }
    }
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
#pragma unroll
      for (int c = 0; c < Width; c += kTileColumns) {
        transpose_in(&values_[r][c]);
      }
    }
  }

  /// Leaves the warp's best row at or below `column` in shared memory.
  __device__ void find_warp_candidate(int column) {
    std::uint64_t best_key = 0;
    int best = 0;
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      const std::uint64_t key = positions_[r] >= column ? magnitude_key(values_[r][0]) : 0;
      best = key > best_key ? r : best;
      best_key = key > best_key ? key : best_key;
    }
    const bool wins = lane_ == lane_of_largest(best_key);
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (wins && r == best) {
        shared_.warp_positions[warp_] = best_key == 0 ? kNoPosition : positions_[r];
#pragma unroll
        for (int c = 0; c < Width; ++c) {
          shared_.warp_rows[warp_][c] = values_[r][c];
        }
      }
    }
  }

  __device__ void eliminate(int column) {
    const int pivot = shared_.pivots[column - strip_.begin];
    double multipliers[Rows];
    double finished[Rows];
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      positions_[r] = after_swap(positions_[r], column, pivot);
      multipliers[r] = positions_[r] > column ? values_[r][0] * shared_.pivot_row[0] : 0;
      finished[r] = positions_[r] > column ? multipliers[r] : values_[r][0];
    }
#pragma unroll
    for (int c = 1; c < Width; ++c) {
      const double upper = shared_.pivot_row[c];
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        values_[r][c - 1] = fma(-multipliers[r], upper, values_[r][c]);
      }
    }
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      values_[r][Width - 1] = finished[r];
    }
  }

  /// After one rotation for each column, the strip's last column is the last entry.
  __device__ void store() {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
#pragma unroll
      for (int c = 0; c < Width; c += kTileColumns) {
        store_tile(&values_[r][c], positions_[r], strip_.end - Width + c + tile_column());
      }
    }
  }

 private:
  [[nodiscard]] __device__ int tile_row(int pass) const { return (pass * kTileRowsPerPass) + (lane_ / kTileColumns); }
  [[nodiscard]] __device__ int tile_column() const { return lane_ % kTileColumns; }

  __device__ void transpose_in(double* values) {
#pragma unroll
    for (int k = 0; k < kTileColumns; ++k) {
      shared_.tiles[warp_][tile_row(k)][tile_column()] = values[k];
    }
    __syncwarp();
#pragma unroll
    for (int k = 0; k < kTileColumns; ++k) {
      values[k] = shared_.tiles[warp_][lane_][k];
    }
    __syncwarp();
  }

  __device__ void store_tile(const double* values, int position, int column) {
#pragma unroll
    for (int k = 0; k < kTileColumns; ++k) {
      shared_.tiles[warp_][lane_][k] = values[k];
    }
    __syncwarp();
#pragma unroll
    for (int k = 0; k < kTileColumns; ++k) {
      const int row = __shfl_sync(kAllLanes, position, tile_row(k));
      if (row != kNoPosition && column >= strip_.begin) {
        strip_.panel(row, column) = shared_.tiles[warp_][tile_row(k)][tile_column()];
      }
    }
    __syncwarp();
  }

  const Strip& strip_;
  StripShared<Width>& shared_;
  int lane_ = static_cast<int>(threadIdx.x) % kLanes;
  int warp_ = static_cast<int>(threadIdx.x) / kLanes;
  double values_[Rows][Width]{};
  int positions_[Rows]{};
};

/// Run by one warp: writes the best of the warps' candidates to global memory.
template <int Width>
__device__ void publish_best_row(const StripShared<Width>& shared, TaggedEntry* candidates, unsigned tag) {
  const auto lane = static_cast<int>(threadIdx.x);
  const int best =
      lane_of_largest(lane < kStripWarps ? candidate_key(shared.warp_rows[lane][0], shared.warp_positions[lane]) : 0);
  if (lane < Width) {
    store_entry(&candidates[lane], {shared.warp_rows[best][lane], shared.warp_positions[best], tag});
  }
}

/// Run by one warp: waits for every block's candidate and returns the block with the pivot.
__device__ inline int await_pivot_block(const TaggedEntry (*candidates)[kLanes], unsigned tag) {
  constexpr int kPerLane = kMaxStripBlocks / kLanes;
  TaggedEntry seen[kPerLane];
  for (bool complete = false; !complete;) {
    complete = true;
#pragma unroll
    for (int k = 0; k < kPerLane; ++k) {
      const unsigned block = (k * kLanes) + threadIdx.x;
      seen[k] = block < gridDim.x ? load_entry(&candidates[block][0]) : TaggedEntry{0, kNoPosition, tag};
    }
#pragma unroll
    for (const TaggedEntry& entry : seen) {
      complete = complete && entry.tag == tag;
    }
  }
  std::uint64_t best_key = 0;
  int best = 0;
#pragma unroll
  for (int k = 0; k < kPerLane; ++k) {
    const std::uint64_t key = candidate_key(seen[k].value, seen[k].position);
    best = key > best_key ? (k * kLanes) + static_cast<int>(threadIdx.x) : best;
    best_key = key > best_key ? key : best_key;
  }
  return __shfl_sync(kAllLanes, best, lane_of_largest(best_key));
}

/// Run by one warp: brings the pivot row of the strip's column `index` into shared memory.
template <int Width>
__device__ void fetch_pivot_row(StripShared<Width>& shared, const TaggedEntry* winner, unsigned tag, int index) {
  const auto lane = static_cast<int>(threadIdx.x);
  if (lane >= Width) {
    return;
  }
  TaggedEntry entry = load_entry(&winner[lane]);
  while (entry.tag != tag) {
    entry = load_entry(&winner[lane]);
  }
  if (lane == 0) {
    shared.pivots[index] = entry.position;
    entry.value = pivot_reciprocal(entry.value);
  }
  shared.pivot_row[lane] = lane < Width - index ? entry.value : 0;
}

/// Applies the strip's swaps to the panel's other columns, a column to a thread.
template <int Width>
__device__ void swap_beside_strip(const Strip& strip, const RowMove* moves) {
  const int count = strip.end - strip.begin;
  for (auto k = static_cast<int>((blockIdx.x * kStripThreads) + threadIdx.x); k < strip.panel.columns - count;
       k += static_cast<int>(gridDim.x) * kStripThreads) {
    const int column = k < strip.begin ? k : k + count;
    double arriving[Width];
    double leaving[Width];
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      arriving[i] = i < count ? strip.panel(moves[i].source, column) : 0;
      leaving[i] = i < count ? strip.panel(strip.begin + i, column) : 0;
    }
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      if (i < count) {
        strip.panel(strip.begin + i, column) = arriving[i];
      }
      if (i < count && moves[i].destination != kNoRow) {
        strip.panel(moves[i].destination, column) = leaving[i];
      }
    }
  }
}

/// The columns' candidates carry the tags first_tag, first_tag + 1, ..., none of which may be in `exchange` yet.
template <int Width, int Rows>
__global__ void __launch_bounds__(kStripThreads, 1)
    factor_strip_kernel(const __grid_constant__ Strip strip, PivotExchange* exchange, unsigned first_tag) {
  __shared__ StripShared<Width> shared;
  const int count = strip.end - strip.begin;
  StripRows<Width, Rows> rows(strip, shared);
  rows.load();
#pragma unroll 1
  for (int index = 0; index < count; ++index) {
    rows.find_warp_candidate(strip.begin + index);
    __syncthreads();
    if (threadIdx.x < kLanes) {
      const unsigned tag = first_tag + index;
      auto& candidates = exchange->candidates[tag % 2];
      publish_best_row(shared, candidates[blockIdx.x], tag);
      fetch_pivot_row(shared, candidates[await_pivot_block(candidates, tag)], tag, index);
    }
    __syncthreads();
    rows.eliminate(strip.begin + index);
  }
  rows.store();
  if (const auto index = static_cast<int>(threadIdx.x); index < count) {
    shared.moves[index] = trace_row(shared.pivots, count, strip.begin, index);
    if (blockIdx.x == 0) {
      strip.pivots[strip.begin + index] = strip.row_ids[shared.pivots[index]];
    }
  }
  __syncthreads();
  swap_beside_strip<Width>(strip, shared.moves);
}

}  // namespace assay::kernels::cuda
