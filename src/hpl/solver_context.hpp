// The problem, grid and streams that all parts of the solver share on one rank.
#pragma once

#include "device/device.hpp"
#include "hpl/grid.hpp"
#include "hpl/kernel_stream.hpp"
#include "hpl/problem.hpp"
#include "hpl/shape.hpp"

namespace assay::hpl {

struct SolverContext {
  Problem problem;
  Shape shape;
  device::Device& device;
  Grid& grid;
  KernelStream& panel_stream;   ///< High priority: panels, row exchanges, solves, and all communication.
  KernelStream& update_stream;  ///< The trailing update.
};

}  // namespace assay::hpl
