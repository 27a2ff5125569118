// The loads that span the ranks of a node, or of all nodes.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "health/loads/factories.hpp"
#include "hpl/emulation.hpp"
#include "hpl/sizing.hpp"
#include "hpl/solver.hpp"
#include "sweep/runner.hpp"

namespace assay::health {
namespace {

constexpr std::int64_t kLatencyBytes = 16;

/// N grows with the cube root of the ranks, which keeps each one's work and so the time about the same.
hpl::Problem choose_problem(const LoadContext& context, bool emulated) {
  cluster::World& world = context.world();
  const auto in_first_node = static_cast<int>(std::ranges::count(world.ranks(), 0, &cluster::RankInfo::node));
  hpl::Problem problem{.nb = context.on_gpu() ? 1024 : 64, .grid = hpl::choose_grid(world.size(), in_first_node)};
  const int capability = context.device().properties().compute_capability;
  const bool slow_in_fp64 = capability % 10 != 0 || capability >= 110;
  double blocks = context.deep() ? 40 : 20;
  if (slow_in_fp64) blocks = 6;
  if (!context.has_own_gpu()) blocks = 3;
  if (emulated) {
    // Only the updates are emulated, and they need a matrix that is several merged panels wide.
    problem = hpl::with_emulation(problem, context.device().backend());
    problem.merged = world.min(blocks) < 20 ? 1 : 4;
    if (slow_in_fp64 && context.has_own_gpu()) blocks *= 2;
  }
  const auto room = static_cast<std::int64_t>(world.min(static_cast<double>(context.nominal_bytes()))) / 2;
  problem.n = std::min<std::int64_t>(problem.nb * std::llround(world.min(blocks) * std::cbrt(world.size())),
                                     hpl::automatic_n(problem, room));
  return problem;
}

class LuLoad final : public Load {
 public:
  LuLoad(LoadContext& context, bool emulated) : problem_(choose_problem(context, emulated)), solver_(context.world()) {}

  Step step() override {
    const hpl::Outcome outcome = solver_.solve(problem_);
    Step step{.seconds = outcome.seconds, .work = 1e-12 * problem_.flops()};
    if (!outcome.passed) {
      step.fault = fmt::format("the residual is {:.3g}, not below {}", outcome.accuracy.residual, problem_.threshold);
    }
    return step;
  }

  [[nodiscard]] std::string shape() const override {
    return fmt::format("N = {} on {} x {}", problem_.n, problem_.grid.p, problem_.grid.q);
  }

 private:
  hpl::Problem problem_;
  hpl::Solver solver_;
};

/// The rate is the bus bandwidth, or for a size that shows only the latency the calls in a millisecond.
class AllReduceLoad final : public Load {
 public:
  AllReduceLoad(LoadContext& context, std::int64_t bytes)
      : world_(context.world()),
        runner_(
            context.device(), bytes,
            {.iterations = bytes == kLatencyBytes && context.world().min(context.has_own_gpu() ? 1 : 0) > 0 ? 200 : 5,
             .counts_each = bytes != kLatencyBytes}),
        operation_{.rank = world_.rank(), .ranks = world_.size()} {
    operation_.resize(bytes);
  }

  Step step() override {
    const std::int64_t wrong = runner_.count_wrong(world_.collectives(), operation_);
    Step step{.seconds = world_.max(runner_.time_loop(world_.collectives(), operation_)),
              .work = 1e-9 * static_cast<double>(operation_.bytes()) * operation_.bus_factor()};
    if (operation_.bytes() == kLatencyBytes) step.work = 1e-3;
    if (wrong > 0) step.fault = fmt::format("{} wrong sums arrived; the test `pairs` may find their source", wrong);
    return step;
  }

  [[nodiscard]] std::string shape() const override {
    if (operation_.bytes() == kLatencyBytes)
      return fmt::format("{} bytes on {} ranks", kLatencyBytes, operation_.ranks);
    return fmt::format("{} MiB on {} ranks", operation_.bytes() >> 20, operation_.ranks);
  }

 private:
  cluster::World& world_;
  sweep::Runner runner_;
  sweep::Operation operation_;
};

}  // namespace

std::unique_ptr<Load> make_lu_load(LoadContext& context) { return std::make_unique<LuLoad>(context, false); }

std::unique_ptr<Load> make_emulated_lu_load(LoadContext& context) {
  const bool lacks_int8 = context.on_gpu() && context.device().properties().compute_capability < 75;
  if (context.world().max(lacks_int8 ? 1 : 0) > 0) throw Unavailable("it needs compute capability 7.5");
  return std::make_unique<LuLoad>(context, true);
}

std::unique_ptr<Load> make_all_reduce_load(LoadContext& context) {
  if (context.world().size() == 1) throw Unavailable("it needs two ranks");
  return std::make_unique<AllReduceLoad>(
      context, context.world().min(context.has_own_gpu() ? 1 : 0) > 0 ? kAllReduceBytes : 1 << 20);
}

std::unique_ptr<Load> make_collective_latency_load(LoadContext& context) {
  if (context.world().size() == 1) throw Unavailable("it needs two ranks");
  return std::make_unique<AllReduceLoad>(context, kLatencyBytes);
}

}  // namespace assay::health
