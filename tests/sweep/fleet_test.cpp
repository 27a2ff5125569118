// Simulated fleets of 8 to 1024 nodes, each with at most one planted fault. The test prints how many faults were found,
// and in how many fleets anything else was accused.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "sweep/pairs.hpp"
#include "tests/support/machine.hpp"

namespace assay::sweep {
namespace {

using Part = Finding::Part;
using Rank = cluster::RankInfo;

/// Leaves of 4 to 32 nodes. With more than four leaves, every four have a spine, and a core joins those.
struct Fleet {
  int nodes;
  int rails;
  int victim;  ///< The node at or under the fault.
  int rail;

  [[nodiscard]] int leaf_size() const { return std::clamp(nodes / 8, 4, 32); }
  [[nodiscard]] int leaves() const { return nodes / leaf_size(); }
  [[nodiscard]] int leaf(int node) const { return node / leaf_size(); }
  [[nodiscard]] int spine(int node) const { return leaf(node) / 4; }
  [[nodiscard]] int in_victims_leaf(const Rank& a, const Rank& b) const {
    return (leaf(a.node) == leaf(victim) ? 1 : 0) + (leaf(b.node) == leaf(victim) ? 1 : 0);
  }
  [[nodiscard]] bool touches_victim(const Rank& a, const Rank& b) const { return a.node == victim || b.node == victim; }

  [[nodiscard]] Topology topology() const {
    std::string text = fmt::format("SwitchName=core Switches=p[0-{}]x\n", spine(nodes - 1));
    for (int i = 0; i < leaves(); ++i) {
      text += fmt::format("SwitchName=s{}x Nodes=n[{}-{}]\n", i, i * leaf_size(), (i + 1) * leaf_size() - 1);
      if (i % 4 == 0)
        text += fmt::format("SwitchName=p{}x Switches=s[{}-{}]x\n", i / 4, i, std::min(i + 3, leaves() - 1));
    }
    std::vector<std::vector<std::string>> names(nodes);
    for (int node = 0; node < nodes; ++node) names[node] = {fmt::format("n{}", node)};
    return parse_topology([&](const std::string&) { return text; }, "the fleet", names);
  }
};

struct PlantedFault {
  const char* name;
  bool (*slows)(const Fleet&, const Rank&, const Rank&);  ///< For a pair between nodes.
  bool (*is_named_by)(const Fleet&, const Finding&);
};

bool names(const Finding& finding, const std::string& text) { return finding.name.find(text) != std::string::npos; }

bool names_leaf(const Fleet& fleet, const Finding& finding) {
  const int first = fleet.leaf(fleet.victim) * fleet.leaf_size();
  return (finding.part == Part::kSwitch && names(finding, fmt::format("leaf s{}x", fleet.leaf(fleet.victim)))) ||
         (finding.part != Part::kSwitch &&
          (names(finding, fmt::format("of n{}, n{}, n{}, n{}", first, first + 1, first + 2, first + 3)) ||
           names(finding, fmt::format("from n{} to n{}", first, first + fleet.leaf_size() - 1))));
}

constexpr PlantedFault kHealthy{"none", [](const Fleet&, const Rank&, const Rank&) { return false; }, nullptr};
constexpr PlantedFault kSlowNode{"node",
                                 [](const Fleet& f, const Rank& a, const Rank& b) { return f.touches_victim(a, b); },
                                 [](const Fleet& f, const Finding& found) {
                                   return found.part == Part::kNode && found.ranks[0] / f.rails == f.victim;
                                 }};
constexpr PlantedFault kSlowPort{
    "port",
    [](const Fleet& f, const Rank& a, const Rank& b) { return f.touches_victim(a, b) && a.local_rank == f.rail; },
    [](const Fleet& f, const Finding& found) { return found.ranks == std::vector{f.victim * f.rails + f.rail}; }};
constexpr PlantedFault kSlowRail{
    "rail", [](const Fleet& f, const Rank& a, const Rank&) { return a.local_rank == f.rail; },
    [](const Fleet& f, const Finding& found) { return found.part == Part::kRail && found.ranks[0] == f.rail; }};
constexpr PlantedFault kSlowUplink{
    "uplink", [](const Fleet& f, const Rank& a, const Rank& b) { return f.in_victims_leaf(a, b) == 1; }, names_leaf};
constexpr PlantedFault kSlowLeaf{
    "leaf", [](const Fleet& f, const Rank& a, const Rank& b) { return f.in_victims_leaf(a, b) > 0; }, names_leaf};
constexpr PlantedFault kSlowLeafRail{
    "one rail's leaf",
    [](const Fleet& f, const Rank& a, const Rank& b) { return f.in_victims_leaf(a, b) > 0 && a.local_rank == f.rail; },
    [](const Fleet& f, const Finding& found) {
      return names_leaf(f, found) && names(found, fmt::format("rail {} ", f.rail));
    }};
constexpr PlantedFault kSlowSpine{
    "spine",
    [](const Fleet& f, const Rank& a, const Rank& b) {
      return f.leaf(a.node) != f.leaf(b.node) &&
             (f.spine(a.node) == f.spine(f.victim) || f.spine(b.node) == f.spine(f.victim));
    },
    [](const Fleet& f, const Finding& found) { return names(found, fmt::format("spine p{}x", f.spine(f.victim))); }};
constexpr PlantedFault kSlowRack{
    "rack", [](const Fleet& f, const Rank& a, const Rank& b) { return f.in_victims_leaf(a, b) == 2; },
    [](const Fleet& f, const Finding& found) { return found.part == Part::kRack && names_leaf(f, found); }};

/// With kRacks, the nodes of each leaf form an NVLink clique. With kTapered, paths between leaves run at half speed.
enum class Knowledge : std::uint8_t { kNothing, kTopology, kTapered, kRacks };

/// Readings scatter by 3%, and one in a hundred is halved by a disturbance. A fault costs 25% to 70%.
std::vector<Finding> examine(const Fleet& fleet, Knowledge knowledge, const PlantedFault& fault, std::mt19937& random) {
  std::vector<Rank> ranks = test::healthy_cluster(fleet.nodes, fleet.rails);
  for (Rank& rank : ranks)
    rank.nvlink_clique = knowledge == Knowledge::kRacks ? std::to_string(fleet.leaf(rank.node)) : "";
  PairOptions options;
  options.most_rounds = 31;
  if (knowledge == Knowledge::kTopology || knowledge == Knowledge::kTapered)
    options.blame.design.topology = fleet.topology();
  if (knowledge == Knowledge::kTapered) options.blame.design.taper = {2};
  const double remaining = std::uniform_real_distribution(0.3, 0.75)(random);
  const auto bandwidth = [&](const Rank& a, const Rank& b) {
    if (a.node == b.node) return 350.0;
    const bool in_one_leaf = fleet.leaf(a.node) == fleet.leaf(b.node);
    const double port = knowledge == Knowledge::kRacks && in_one_leaf ? 350 : 45;
    const double healthy = knowledge == Knowledge::kTapered && !in_one_leaf ? port / 2 : port;
    if (!fault.slows(fleet, a, b)) return healthy;
    // A slow node does not slow a tapered path further until it is the slower of the two.
    return &fault == &kSlowNode ? std::min(healthy, remaining * port) : remaining * healthy;
  };
  std::lognormal_distribution scatter(0.0, 0.03);
  const auto measure = [&](const Round& round) {
    std::vector<Reading> readings;
    for (const auto [a, b] : round)
      readings.push_back({bandwidth(ranks[a], ranks[b]) * scatter(random) * (random() % 100 == 0 ? 0.5 : 1)});
    return readings;
  };
  return diagnose(ranks, options, measure).findings;
}

struct Rates {
  int fleets = 0;
  int planted = 0;
  int found = 0;
  int false_accusations = 0;

  void add(const Fleet& fleet, const PlantedFault& fault, const std::vector<Finding>& findings) {
    const bool is_healthy = &fault == &kHealthy;
    const auto right = std::ranges::count_if(
        findings, [&](const Finding& finding) { return !is_healthy && fault.is_named_by(fleet, finding); });
    ++fleets;
    planted += is_healthy ? 0 : 1;
    found += right > 0 ? 1 : 0;
    false_accusations += std::ssize(findings) > right ? 1 : 0;
    if (std::ssize(findings) == right && (right > 0 || is_healthy)) return;
    fmt::print("{} at n{} of {} nodes gives:\n", fault.name, fleet.victim, fleet.nodes);
    for (const Finding& finding : findings)
      fmt::print("  {}\n", describe(finding, test::healthy_cluster(fleet.nodes, fleet.rails)));
  }
};

void expect_rates(Knowledge knowledge, const std::vector<const PlantedFault*>& faults) {
  std::mt19937 random(static_cast<int>(knowledge));
  Rates rates;
  for (const PlantedFault* fault : faults) {
    // With two racks, all pairs of the network cross the slow uplink, and only a floor could tell.
    for (int nodes = knowledge == Knowledge::kRacks && fault == &kSlowUplink ? 16 : 8; nodes <= 1024; nodes *= 2) {
      for (int trial = 0; trial < std::clamp(256 / nodes, 1, 12); ++trial) {
        const int rails = nodes <= 16 ? 8 : 2;
        const Fleet fleet{nodes, rails, static_cast<int>(random() % nodes), static_cast<int>(random() % rails)};
        rates.add(fleet, *fault, examine(fleet, knowledge, *fault, random));
      }
    }
  }
  fmt::print("{} of {} faults found; something else accused in {} of {} fleets\n", rates.found, rates.planted,
             rates.false_accusations, rates.fleets);
  EXPECT_EQ(rates.found, rates.planted);
  EXPECT_EQ(rates.false_accusations, 0);
}

TEST(Fleets, WithoutATopology) {
  expect_rates(Knowledge::kNothing, {&kHealthy, &kSlowNode, &kSlowPort, &kSlowRail, &kSlowUplink});
}

TEST(Fleets, WithATopology) {
  expect_rates(Knowledge::kTopology,
               {&kHealthy, &kSlowNode, &kSlowPort, &kSlowRail, &kSlowUplink, &kSlowLeaf, &kSlowLeafRail, &kSlowSpine});
}

TEST(Fleets, WithATaperedDesign) {
  expect_rates(Knowledge::kTapered, {&kHealthy, &kSlowNode, &kSlowUplink, &kSlowSpine});
}

TEST(Fleets, WithNvlinkRacks) { expect_rates(Knowledge::kRacks, {&kHealthy, &kSlowRack, &kSlowUplink}); }

}  // namespace
}  // namespace assay::sweep
