// One axis of a block-cyclic layout: block b of the global indices belongs to process b mod processes.
#pragma once

#include <cstdint>

#include "kernels/math/host_device.hpp"

namespace assay::kernels {

struct CyclicAxis {
  std::int64_t block = 1;
  int processes = 1;
  int me = 0;

  [[nodiscard]] ASSAY_HD constexpr int owner(std::int64_t global) const {
    return static_cast<int>(global / block % processes);
  }

  [[nodiscard]] ASSAY_HD constexpr bool owns(std::int64_t global) const { return owner(global) == me; }

  /// How many of my indices lie below `global`. For an index of mine, that is its local index.
  [[nodiscard]] ASSAY_HD constexpr std::int64_t count_below(std::int64_t global) const {
    const std::int64_t cycle = block * processes;
    const std::int64_t into_mine = (global % cycle) - (me * block);
    const std::int64_t started = into_mine > 0 ? into_mine : 0;
    return (global / cycle * block) + (started < block ? started : block);
  }

  [[nodiscard]] ASSAY_HD constexpr std::int64_t to_global(std::int64_t local) const {
    return (((local / block * processes) + me) * block) + (local % block);
  }

  [[nodiscard]] ASSAY_HD constexpr CyclicAxis seen_by(int process) const { return {block, processes, process}; }
};

/// The rows and columns that one rank holds.
struct CyclicLayout {
  CyclicAxis rows;
  CyclicAxis columns;
};

}  // namespace assay::kernels
