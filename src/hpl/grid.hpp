// This rank's place in the P x Q process grid.
#pragma once

#include <memory>

#include "cluster/world.hpp"
#include "device/buffer.hpp"
#include "hpl/lane.hpp"
#include "hpl/problem.hpp"
#include "hpl/team.hpp"

namespace assay::hpl {

/// All communication is queued on one lane, which gives every rank one order of calls across its two communicators.
class Grid {
 public:
  /// Collective over the world. Null on the ranks that the grid leaves out.
  static std::unique_ptr<Grid> join(cluster::World& world, GridShape shape, Lane& lane);

  Grid(Team row, Team column, device::Device& device, Lane& lane);

  /// The ranks of my process row, numbered by their process columns; and the other way round.
  [[nodiscard]] Team& row() { return row_; }
  [[nodiscard]] Team& column() { return column_; }

  // Reductions of a host value. Each gives the same bits on all ranks of the grid.
  /// The sum down the first process column.
  [[nodiscard]] double sum_over_rows(double value);
  /// NaN counts as infinity.
  [[nodiscard]] double max(double value);
  void barrier() { static_cast<void>(max(0)); }

 private:
  std::span<double> stage(double value);

  Team row_;
  Team column_;
  Lane& lane_;
  device::Buffer<double> scalar_;
};

}  // namespace assay::hpl
