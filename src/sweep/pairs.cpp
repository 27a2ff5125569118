#include "sweep/pairs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "sweep/design.hpp"

namespace assay::sweep {
namespace {

/// Links of one round share no rank, so they can be measured together again.
void measure_again(std::vector<Link>& links, const std::vector<std::size_t>& slow_links, const MeasureRound& measure) {
  std::map<int, std::vector<Link*>> rounds;
  for (const std::size_t i : slow_links) rounds[links[i].round].push_back(&links[i]);
  for (const auto& [number, members] : rounds) {
    Round round;
    for (const Link* link : members) round.push_back(link->pair);
    const std::vector<Reading> readings = measure(round);
    for (std::size_t i = 0; i < members.size(); ++i) {
      members[i]->bandwidth = std::max(members[i]->bandwidth, readings[i].bandwidth);
      members[i]->wrong += readings[i].wrong;
      ++members[i]->measurements;
    }
  }
}

/// The slow links of those findings that rest on too few links to be certain.
std::vector<std::size_t> links_to_repeat(const std::vector<Finding>& findings) {
  constexpr std::size_t kEnoughLinks = 4;
  std::vector<std::size_t> slow_links;
  for (const Finding& finding : findings) {
    if (finding.corrupts || (finding.part != Finding::Part::kLink && finding.links.size() >= kEnoughLinks)) continue;
    slow_links.insert(slow_links.end(), finding.links.begin(), finding.links.end());
  }
  return slow_links;
}

/// Each pair gets a communicator of its own: its traffic cannot pass through a third GPU, and its buffers are freed
/// before the next round.
Reading measure_own_pair(cluster::World& world, cluster::Collectives& all, Runner& runner, const Round& round,
                         std::int64_t bytes) {
  const auto own =
      std::ranges::find_if(round, [&](const Pair& p) { return p.a == world.rank() || p.b == world.rank(); });
  const bool rests = own == round.end();
  world.control().set_phase(rests ? "nccl: resting while other pairs are measured"
                                  : fmt::format("nccl: the pair of ranks {} and {}", own->a, own->b));
  const auto pair = all.split(rests ? -1 : own->a, world.rank());
  Operation operation{.collective = Collective::kSendRecv, .rank = pair ? pair->rank() : 0, .ranks = 2};
  operation.resize(bytes);
  Reading reading;
  if (pair) {
    reading.wrong = runner.count_wrong(*pair, operation);
    runner.warm_up(*pair, operation);
  }
  world.barrier();  // All pairs have connected, so all are timed under the same load.
  if (pair) {
    const std::vector<double> seconds = runner.time_each(*pair, operation);
    const double mean = std::reduce(seconds.begin(), seconds.end()) / static_cast<double>(seconds.size());
    reading.bandwidth = 1e-9 * static_cast<double>(operation.bytes()) / mean;
  }
  return reading;
}

}  // namespace

PairResult diagnose(const std::vector<cluster::RankInfo>& ranks, const PairOptions& options,
                    const MeasureRound& measure, const OnRound& on_round) {
  const std::vector<Round> plan = plan_tournament(ranks, options.most_rounds);
  std::vector<Link> links;
  for (int round = 0; round < std::ssize(plan); ++round) {
    const std::vector<Reading> readings = measure(plan[round]);
    for (std::size_t i = 0; i < readings.size(); ++i) {
      links.push_back(
          {.pair = plan[round][i], .round = round, .bandwidth = readings[i].bandwidth, .wrong = readings[i].wrong});
    }
    if (on_round) on_round(links, round + 1, static_cast<int>(plan.size()));
  }
  set_expectations(links, ranks, options.blame);

  std::vector<std::size_t> slow_links;
  for (std::size_t i = 0; i < links.size(); ++i) {
    if (links[i].is_slow()) slow_links.push_back(i);
  }
  // Among 10^5 pairs, a disturbance that hits one in a hundred hits ten of them twice; it almost never hits one five
  // times.
  constexpr int kMostMeasurements = 5;
  std::vector<Finding> findings;
  for (int measurement = 2; measurement <= kMostMeasurements; ++measurement) {
    measure_again(links, slow_links, measure);
    findings = blame(links, ranks, options.blame.design.topology);
    slow_links = links_to_repeat(findings);
    if (slow_links.empty()) break;
  }
  return {std::move(links), std::move(findings)};
}

PairResult run_pairs(cluster::World& world, cluster::Collectives& all, PairOptions options, const OnRound& on_round) {
  if (options.finds_design) options.blame.design = find_design(world);
  options.loop.counts_each = true;
  Runner runner(world.device(), options.bytes, options.loop);
  const auto measure = [&](const Round& round) {
    const auto by_rank = world.all_gather_value(measure_own_pair(world, all, runner, round, options.bytes));
    std::vector<Reading> readings;
    for (const auto [a, b] : round) {
      readings.push_back({std::min(by_rank[a].bandwidth, by_rank[b].bandwidth), by_rank[a].wrong + by_rank[b].wrong});
    }
    return readings;
  };
  return diagnose(world.ranks(), options, measure, on_round);
}

}  // namespace assay::sweep
