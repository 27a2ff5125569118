// Right-looking block LU with look-ahead and a split update, as in rocHPL. In step k the two lanes run
//
//   bulk:    | next panel's columns | rest of the left half      | right half                                   |
//   urgent:  | rows of U, right half k | factor panel k+1 | broadcast it |   | rows of U, left half k+1 |
//
// so that the bulk lane always has a GEMM whose inputs are ready. The one exception is a panel that needs an idle
// device: its own process column holds back the right half until it is factored.
#pragma once

#include <functional>

#include "hpl/method.hpp"
#include "hpl/phase_clock.hpp"

namespace assay::hpl {

/// Called with the number of steps that the device has finished.
using StepsDone = std::function<void(std::int64_t)>;

/// Factors the matrix and waits for the end. Returns the flops of this rank's trailing updates.
double factorize(const Site& site, Method& method, PhaseClock& clock, const StepsDone& on_steps_done);

}  // namespace assay::hpl
