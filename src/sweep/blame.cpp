#include "sweep/blame.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "sweep/statistics.hpp"

namespace assay::sweep {
namespace {

using cluster::RankInfo;
using Part = Finding::Part;
using Ranks = std::vector<RankInfo>;

constexpr std::tuple kBetweenNodes{-1, -1};

bool is_between_nodes(const Link& link, const Ranks& ranks) {
  return ranks[link.pair.a].node != ranks[link.pair.b].node;
}

/// Pairs with one key should be equally fast. Inside a node the wiring may differ from pair to pair, so the same two
/// GPUs of other nodes are the best peers; with few nodes, only crossing a socket is told apart.
std::tuple<int, int> peer_key(const Link& link, const Ranks& ranks, int nodes) {
  constexpr int kEnoughNodes = 5;
  const RankInfo& a = ranks[link.pair.a];
  const RankInfo& b = ranks[link.pair.b];
  if (a.node != b.node) return kBetweenNodes;
  if (nodes >= kEnoughNodes) return {a.local_rank, b.local_rank};
  return {0, a.device.numa_node == b.device.numa_node ? 0 : 1};
}

/// A little above the median, so that it is a healthy pair's even where one slow rank of three or four takes part in
/// half of all pairs or more.
double typical_of(const std::vector<double>& bandwidths) {
  return percentile(bandwidths, bandwidths.size() <= 3 ? 1 : 0.55);
}

/// The ratio to the typical below which a pair is slow. The scatter is read from the faster half, which no fault
/// touches: there the median of ln(bandwidth/typical) is about 0.63 σ.
double slow_ratio(const std::vector<double>& log_excesses, double tolerance) {
  constexpr double kSigmas = 4;
  constexpr double kAlwaysSlow = 0.5;
  const double sigma = log_excesses.empty() ? 0 : percentile(log_excesses, 0.5) / 0.63;
  return std::min(1 - tolerance, std::max(std::exp(-kSigmas * sigma), kAlwaysSlow));
}

/// Locates one kind of fault among the links inside nodes, or among those between nodes. A link that one finding
/// explains is not counted for another.
class FaultLocator {
 public:
  FaultLocator(const std::vector<Link>& links, const Ranks& ranks, bool between_nodes, bool corrupts)
      : links_(links),
        ranks_(ranks),
        between_nodes_(between_nodes),
        corrupts_(corrupts),
        links_of_(ranks.size()),
        open_(links.size()) {
    for (std::size_t i = 0; i < links.size(); ++i) {
      if (is_between_nodes(links[i], ranks) != between_nodes) continue;
      open_[i] = true;
      links_of_[links[i].pair.a].push_back(i);
      links_of_[links[i].pair.b].push_back(i);
    }
  }

  std::vector<Finding> run() {
    blame_parts(Part::kAll, [](const RankInfo&) { return 0; });
    if (between_nodes_) blame_parts(Part::kRail, [](const RankInfo& rank) { return rank.local_rank; });
    blame_parts(Part::kNode, [](const RankInfo& rank) { return rank.node; });
    blame_parts(Part::kRank, [](const RankInfo& rank) { return rank.rank; });
    blame_links();
    return std::move(findings_);
  }

 private:
  struct Tally {
    double bad = 0;
    double tested = 0;
  };

  [[nodiscard]] bool is_bad(std::size_t i) const { return corrupts_ ? links_[i].wrong > 0 : links_[i].is_slow(); }

  [[nodiscard]] Tally tally(int rank) const {
    Tally sum;
    for (const std::size_t i : links_of_[rank]) {
      sum.tested += open_[i] ? 1 : 0;
      sum.bad += open_[i] && is_bad(i) ? 1 : 0;
    }
    return sum;
  }

  /// The fraction of the members' links that are bad, or 0 unless 90% of the members have mostly bad links.
  [[nodiscard]] double bad_fraction(const std::vector<int>& members) const {
    Tally all;
    double bad_members = 0;
    double judged = 0;
    for (const int rank : members) {
      const Tally own = tally(rank);
      judged += own.tested > 0 ? 1 : 0;
      bad_members += own.bad >= 2 && 2 * own.bad > own.tested ? 1 : 0;
      all = {all.bad + own.bad, all.tested + own.tested};
    }
    return bad_members > 0 && bad_members >= 0.9 * judged ? all.bad / all.tested : 0;
  }

  void blame_parts(Part part, int (*part_of)(const RankInfo&)) {
    std::map<int, std::vector<int>> members;
    for (const RankInfo& rank : ranks_) members[part_of(rank)].push_back(rank.rank);
    std::multimap<double, const std::vector<int>*, std::greater<>> worst_first;
    for (const auto& [key, ranks] : members) worst_first.emplace(bad_fraction(ranks), &ranks);
    for (const auto& [first_fraction, ranks] : worst_first) {
      if (first_fraction == 0 || bad_fraction(*ranks) == 0) continue;
      std::vector<std::size_t> covered;
      for (const int rank : *ranks) {
        for (const std::size_t i : links_of_[rank]) {
          if (open_[i]) covered.push_back(i);
          open_[i] = false;
        }
      }
      add_finding(part, *ranks, covered);
    }
  }

  /// The bad rails between two nodes make one finding.
  void blame_links() {
    std::map<std::pair<int, int>, std::vector<std::size_t>> bundles;
    for (std::size_t i = 0; i < links_.size(); ++i) {
      if (!open_[i] || !is_bad(i)) continue;
      const auto [a, b] = links_[i].pair;
      if (between_nodes_) {
        bundles[std::minmax(ranks_[a].node, ranks_[b].node)].push_back(i);
      } else {
        bundles[{a, b}].push_back(i);
      }
    }
    for (const auto& [key, bundle] : bundles) {
      std::set<int> ends;
      for (const std::size_t i : bundle) ends.insert({links_[i].pair.a, links_[i].pair.b});
      add_finding(Part::kLink, {ends.begin(), ends.end()}, bundle);
    }
  }

  void add_finding(Part part, std::vector<int> ranks, std::vector<std::size_t> covered) {
    const std::size_t tested = covered.size();
    std::erase_if(covered, [&](std::size_t i) { return !is_bad(i); });
    std::vector<double> bandwidths;
    std::vector<double> expected;
    for (const std::size_t i : covered) {
      bandwidths.push_back(links_[i].bandwidth);
      expected.push_back(std::max(links_[i].typical, links_[i].least));
    }
    findings_.push_back({.part = part,
                         .between_nodes = between_nodes_,
                         .corrupts = corrupts_,
                         .ranks = std::move(ranks),
                         .links = std::move(covered),
                         .tested = tested,
                         .bandwidth = percentile(bandwidths, 0.5),
                         .expected = percentile(expected, 0.5)});
  }

  const std::vector<Link>& links_;
  const Ranks& ranks_;
  bool between_nodes_;
  bool corrupts_;
  std::vector<std::vector<std::size_t>> links_of_;
  std::vector<bool> open_;
  std::vector<Finding> findings_;
};

std::string name_link(const Finding& finding, const Ranks& ranks) {
  const RankInfo& first = ranks[finding.ranks.front()];
  if (finding.ranks.size() == 2) {
    return fmt::format("the link between {} and {}", cluster::describe(first),
                       cluster::describe(ranks[finding.ranks[1]]));
  }
  std::set<int> rails;
  std::string other_host;
  for (const int rank : finding.ranks) {
    rails.insert(ranks[rank].local_rank);
    if (ranks[rank].node != first.node) other_host = ranks[rank].host;
  }
  return fmt::format("the path between nodes {} and {}, on rails {},", first.host, other_host,
                     cluster::format_ranges({rails.begin(), rails.end()}));
}

std::string name_part(const Finding& finding, const Ranks& ranks) {
  const RankInfo& first = ranks[finding.ranks.front()];
  switch (finding.part) {
    case Part::kAll:
      return finding.between_nodes ? "the whole network" : "every node's own interconnect";
    case Part::kRail:
      return fmt::format("rail {} of the network", first.local_rank);
    case Part::kNode:
      return fmt::format("the {} of node {}", finding.between_nodes ? "network connection" : "own interconnect",
                         first.host);
    case Part::kRank:
      return (finding.between_nodes ? "the network connection of " : "") + cluster::describe(first);
    case Part::kLink:
      break;
  }
  return name_link(finding, ranks);
}

}  // namespace

void set_expectations(std::vector<Link>& links, const Ranks& ranks, const BlameOptions& options) {
  const int nodes = 1 + std::ranges::max(ranks, {}, &RankInfo::node).node;
  std::map<std::tuple<int, int>, std::vector<double>> peers;
  std::map<std::pair<int, int>, std::vector<double>> paths;
  for (const Link& link : links) {
    auto& group = is_between_nodes(link, ranks) ? paths[std::minmax(ranks[link.pair.a].node, ranks[link.pair.b].node)]
                                                : peers[peer_key(link, ranks, nodes)];
    group.push_back(link.bandwidth);
  }
  // Two nodes count once, however many rails join them: a slow node of three has two thirds of all links.
  for (const auto& [ends, rails] : paths) peers[kBetweenNodes].push_back(typical_of(rails));
  std::map<std::tuple<int, int>, double> typical;
  for (const auto& [key, bandwidths] : peers) typical[key] = typical_of(bandwidths);

  std::map<bool, std::vector<double>> log_excesses;
  for (Link& link : links) {
    link.typical = typical[peer_key(link, ranks, nodes)];
    if (link.bandwidth <= link.typical) continue;
    log_excesses[is_between_nodes(link, ranks)].push_back(std::log(link.bandwidth / link.typical));
  }
  const double in_node = slow_ratio(log_excesses[false], options.tolerance);
  const double between_nodes = slow_ratio(log_excesses[true], options.tolerance);
  for (Link& link : links) {
    link.least = is_between_nodes(link, ranks) ? std::max(between_nodes * link.typical, options.floor_between_nodes)
                                               : std::max(in_node * link.typical, options.floor_in_node);
  }
}

std::vector<Finding> blame(const std::vector<Link>& links, const Ranks& ranks) {
  std::vector<Finding> findings;
  for (const bool corrupts : {true, false}) {
    for (const bool between_nodes : {false, true}) {
      std::ranges::move(FaultLocator(links, ranks, between_nodes, corrupts).run(), std::back_inserter(findings));
    }
  }
  return findings;
}

const char* name_of(Part part) {
  constexpr std::array kNames = {"all", "rail", "node", "rank", "link"};
  return kNames.at(static_cast<std::size_t>(part));
}

std::string describe(const Finding& finding, const Ranks& ranks) {
  const std::string evidence =
      finding.part == Part::kLink ? "" : fmt::format(", in {} of its {} pairs", finding.links.size(), finding.tested);
  if (finding.corrupts) return fmt::format("{} delivers wrong data{}", name_part(finding, ranks), evidence);
  return fmt::format("{} is {:.0f}% slow: {:.2f} GB/s where {:.2f} is expected{}", name_part(finding, ranks),
                     100 * (1 - finding.bandwidth / finding.expected), finding.bandwidth, finding.expected, evidence);
}

}  // namespace assay::sweep
