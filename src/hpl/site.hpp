// What every part of the solver works with on one rank.
#pragma once

#include "device/device.hpp"
#include "hpl/grid.hpp"
#include "hpl/lane.hpp"
#include "hpl/problem.hpp"
#include "hpl/shape.hpp"

namespace assay::hpl {

struct Site {
  Problem problem;
  Shape shape;
  device::Device& device;
  Grid& grid;
  Lane& urgent;  ///< High priority: panels, row exchanges, solves, and all communication.
  Lane& bulk;    ///< The trailing update.
};

}  // namespace assay::hpl
