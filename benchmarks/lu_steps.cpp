// The parts of one FP64 step, each alone on the GPU: the inputs of scripts/hpl_scale_model.py. Usage: bench_lu_steps
// [NB]
#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <limits>
#include <string>

#include "device/buffer.hpp"
#include "hpl/method.hpp"
#include "hpl/phase_clock.hpp"
#include "hpl/sizing.hpp"

namespace assay::hpl {
namespace {

/// The first three phases, each the best of three runs.
std::array<double, 3> step_milliseconds(const Site& site) {
  const Variant variant = pivoted_variant();
  device::Buffer<std::byte> memory(site.device, variant.bytes(site.problem, site.shape));
  const std::unique_ptr<Method> method = variant.make(site, Arena(memory.data()));
  kernels::Stream& stream = site.urgent.stream();
  const Step step = site.shape.step(0);
  std::array<double, 3> best{};
  best.fill(std::numeric_limits<double>::infinity());
  for (int repeat = 0; repeat < 3; ++repeat) {
    method->generate();
    PhaseClock clock(site.device);
    clock.time(Phase::kPanel, stream, [&] { method->factor_panel(step); });
    clock.time(Phase::kBroadcast, stream, [&] { method->broadcast_panel(step); });
    clock.time(Phase::kRowExchange, stream, [&] {
      method->prepare_rows(step, Side::kLeft);
      method->prepare_rows(step, Side::kRight);
    });
    const PhaseClock::Seconds seconds = clock.totals();
    for (std::size_t i = 0; i < best.size(); ++i) best.at(i) = std::min(best.at(i), 1e3 * seconds.at(i));
  }
  return best;
}

void measure(std::int64_t nb) {
  cluster::World world;
  world.place({.kind = cluster::DeviceChoice::Kind::kCuda, .ordinals = {}});
  Lane lane(world.device(), device::Priority::kHigh);
  const std::unique_ptr<Grid> grid = Grid::join(world, {}, lane);
  const auto time_step = [&](const Problem& problem) {
    return step_milliseconds({problem, Shape(problem, 0, 0), world.device(), *grid, lane, lane});
  };
  fmt::print("One LU step on {}, NB = {}, in ms\n", world.device().name(), nb);
  fmt::print("{:>8} {:>14} {:>16} {:>10} {:>10}\n", "rows", "panel, whole", "panel, by column", "inverses",
             "rows of U");
  for (const std::int64_t n : {8192, 16384, 32768, 65536, 90112}) {
    Problem problem{.n = n, .nb = nb};
    if (required_bytes(problem) > usable_bytes(world)) break;
    const auto [whole, inverses, rows] = time_step(problem);
    problem.max_gathered_rows = 0;
    fmt::print("{:8} {:14.2f} {:16.2f} {:10.2f} {:10.2f}\n", n, whole, time_step(problem).front(), inverses, rows);
  }
}

}  // namespace
}  // namespace assay::hpl

int main(int argc, char** argv) {
  using namespace assay;
  try {
    if (const device::CudaSupport cuda = device::probe_cuda(); cuda.devices == 0) {
      fmt::print("LU step benchmark skipped: {}\n", cuda.why_none);
      return 0;
    }
    hpl::measure(argc > 1 ? std::stoll(argv[1]) : hpl::default_block(device::Backend::kCuda, hpl::Precision::kFp64));
    return 0;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 3;
  }
}
