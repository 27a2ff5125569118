#include "sweep/sweep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/api/error.hpp"
#include "sweep/statistics.hpp"

namespace assay::sweep {
namespace {

struct RankOutcome {
  Operation operation;
  double seconds;
  std::int64_t wrong;
};

double combine(const std::vector<double>& seconds, Average average) {
  switch (average) {
    case Average::kRank0:
      return seconds.front();
    case Average::kMin:
      return std::ranges::min(seconds);
    case Average::kMax:
      return std::ranges::max(seconds);
    case Average::kMean:
      break;
  }
  return std::reduce(seconds.begin(), seconds.end()) / static_cast<double>(seconds.size());
}

bool has_several_groups(const std::vector<int>& colors) {
  return std::ranges::adjacent_find(colors, std::not_equal_to{}) != colors.end();
}

}  // namespace

std::vector<std::int64_t> sweep_sizes(std::int64_t first, std::int64_t last, std::int64_t step, std::int64_t factor) {
  constexpr std::int64_t kMostSizes = 100000;
  if (factor <= 1 && first < last && (step <= 0 || (last - first) / step >= kMostSizes)) {
    throw InputError(fmt::format("steps of {} bytes make more than {} sizes; raise -i, or use -f 2", step, kMostSizes));
  }
  std::vector<std::int64_t> sizes;
  for (std::int64_t size = first; size <= last; size = std::max(factor > 1 ? size * factor : size + step, size + 1)) {
    sizes.push_back(size);
  }
  return sizes;
}

std::int64_t largest_size(cluster::World& world) {
  // Two buffers, and a tenth left for NCCL's own.
  return static_cast<std::int64_t>(0.45 * world.min(static_cast<double>(world.device().memory_share())));
}

Sweep::Sweep(cluster::World& world, cluster::Collectives& all, SweepOptions options)
    : world_(world),
      options_(std::move(options)),
      part_(has_several_groups(options_.colors) ? all.split(options_.colors[world.rank()], world.rank()) : nullptr),
      group_(part_ ? *part_ : all),
      runner_(world.device(), options_.sizes.back(), options_.loop, options_.registered ? &group_ : nullptr) {}

std::vector<Operation> Sweep::variants(Collective collective) const {
  std::vector<Operation> all;
  for (const DataType type : options_.types) {
    for (const ReduceOp op : reduces(collective) ? options_.ops : std::vector{ReduceOp::kSum}) {
      for (const int root : has_root(collective) ? options_.roots : std::vector{0}) {
        all.push_back({collective, type, op, root, group_.rank(), group_.size()});
      }
    }
  }
  return all;
}

void Sweep::run(Collective collective, const std::function<void(const Row&)>& on_row) {
  for (const Operation& operation : variants(collective)) {
    for (const std::int64_t size : options_.sizes) {
      on_row({.out_of_place = measure(operation, size, false), .in_place = measure(operation, size, true)});
    }
  }
}

Measurement Sweep::measure(Operation operation, std::int64_t size, bool in_place) {
  const LoopOptions& loop = options_.loop;
  operation.resize(size);
  operation.in_place = in_place;
  world_.control().set_phase(fmt::format("nccl: {} of {} bytes, {}", name_of(operation.collective), size,
                                         in_place ? "in place" : "out of place"));
  const bool checked = loop.checks > 0 && operation.is_checkable();
  const std::int64_t wrong = checked ? runner_.count_wrong(group_, operation) : 0;
  runner_.warm_up(group_, operation);
  const std::vector<double> each = world_.max_each(runner_.time_each(group_, operation));
  const double p50 = percentile(each, 0.5);
  if (world_.device().backend() == device::Backend::kCuda) {
    world_.control().expect_wait(2 * p50 * loop.iterations * loop.aggregated * std::max(loop.graph_launches, 1));
  }
  const auto outcomes = world_.all_gather_value(RankOutcome{operation, runner_.time_loop(group_, operation), wrong});

  Measurement result;
  result.operation = outcomes.front().operation;
  std::int64_t all_wrong = 0;
  for (int rank = 0; rank < world_.size(); ++rank) {
    result.rank_seconds.push_back(outcomes[rank].seconds);
    all_wrong += outcomes[rank].wrong;
    if (outcomes[rank].wrong > 0) result.wrong_ranks.push_back(rank);
  }
  if (checked) result.wrong = all_wrong;
  result.seconds = combine(result.rank_seconds, options_.average);
  result.p50_seconds = p50;
  result.p99_seconds = percentile(each, 0.99);
  result.max_seconds = std::ranges::max(each);
  return result;
}

}  // namespace assay::sweep
