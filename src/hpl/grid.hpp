// This rank's place in the P x Q process grid.
#pragma once

#include <memory>

#include "cluster/world.hpp"
#include "device/buffer.hpp"
#include "hpl/grid_communicator.hpp"
#include "hpl/kernel_stream.hpp"
#include "hpl/problem.hpp"

namespace assay::hpl {

/// All communication is queued on one stream, which gives every rank one order of calls across its two communicators.
class Grid {
 public:
  /// Collective over the world. Null on the ranks that the grid leaves out.
  static std::unique_ptr<Grid> join(cluster::World& world, GridShape shape, KernelStream& kernel_stream);

  Grid(GridCommunicator row, GridCommunicator column, device::Device& device, KernelStream& kernel_stream);

  /// The ranks of my process row, numbered by their process columns; and the other way round.
  [[nodiscard]] GridCommunicator& row() { return row_; }
  [[nodiscard]] GridCommunicator& column() { return column_; }

  // Reductions of a host value. Each gives the same bits on all ranks of the grid.
  /// The sum down the first process column.
  [[nodiscard]] double sum_over_rows(double value);
  /// NaN counts as infinity.
  [[nodiscard]] double max(double value);
  void barrier() { static_cast<void>(max(0)); }

 private:
  std::span<double> stage(double value);

  GridCommunicator row_;
  GridCommunicator column_;
  KernelStream& kernel_stream_;
  device::Buffer<double> scalar_;
};

}  // namespace assay::hpl
