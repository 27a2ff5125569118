// The tests of links. Both play the tournament of `assay nccl --pairs`, and use its rule for blame.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "health/inspections.hpp"
#include "health/rules.hpp"
#include "sweep/pairs.hpp"
#include "sweep/statistics.hpp"

namespace assay::health {
namespace {

constexpr std::int64_t kMebibyte = 1 << 20;

/// Each rank offers a buffer with its own pattern, which its partner reads straight from the GPU.
class PeerCopies {
 public:
  explicit PeerCopies(Rig& rig)
      : rig_(rig), world_(rig.world()), offered_(rig.device(), kWords), fetched_(rig.device(), kWords) {
    rig.kernels().write_pattern(words_of(offered_), pattern_of(world_.rank()));
    rig.stream().synchronize();
    handles_ = world_.all_gather_value(rig.kernels().share(offered_.data()));
  }

  /// Collective. A bandwidth of 0 means that the pair has no direct path.
  std::vector<sweep::Reading> measure(const sweep::Round& round) {
    int partner = -1;
    for (const auto [a, b] : round) {
      if (a == world_.rank() || b == world_.rank()) partner = a + b - world_.rank();
    }
    const auto by_rank = world_.all_gather_value(fetch_from(partner));
    std::vector<sweep::Reading> readings;
    for (const auto [a, b] : round) {
      readings.push_back({std::min(by_rank[a].bandwidth, by_rank[b].bandwidth), by_rank[a].wrong + by_rank[b].wrong});
    }
    return readings;
  }

  static constexpr std::int64_t kWords = 256 * kMebibyte / 8;

 private:
  static kernels::WordPattern pattern_of(int rank) { return {.seed = static_cast<std::uint64_t>(rank)}; }

  sweep::Reading fetch_from(int partner) {
    constexpr int kCopies = 8;
    const std::shared_ptr<void> theirs = partner < 0 ? nullptr : rig_.kernels().reach(handles_[partner]);
    const auto fetch = [&] { rig_.stream().copy(fetched_.data(), theirs.get(), fetched_.bytes()); };
    if (theirs) rig_.time(fetch);
    world_.barrier();
    if (!theirs) return {};
    rig_.stream().zero(fetched_.data(), fetched_.bytes());
    const double seconds = rig_.time([&] {
      for (int i = 0; i < kCopies; ++i) fetch();
    });
    return {1e-9 * kCopies * static_cast<double>(fetched_.bytes()) / seconds,
            rig_.kernels().compare_pattern(words_of(fetched_), pattern_of(partner)).words};
  }

  Rig& rig_;
  cluster::World& world_;
  WordBuffer offered_;
  WordBuffer fetched_;
  std::vector<kernels::MemoryHandle> handles_;
};

bool all_timed(const Bench& bench) { return std::ranges::all_of(bench.subjects(), &Subject::timed); }

Part part_of(sweep::Finding::Part part, Scope scope) {
  using enum sweep::Finding::Part;
  if (part == kRank) return Part::kGpu;
  if (part == kLink || part == kRail) return Part::kLink;
  return part == kNode || scope == Scope::kNode ? Part::kNode : Part::kCluster;
}

/// A group's outcome in the world's numbers.
struct Outcome {
  std::vector<sweep::Link> links;
  std::vector<Finding> findings;

  auto fields() { return std::tie(links, findings); }
};

Outcome translate(sweep::PairResult pairs, Bench& bench, Scope scope) {
  const std::vector<int>& members = bench.members(scope);
  Outcome outcome{std::move(pairs.links), {}};
  for (sweep::Link& link : outcome.links) link.pair = {members[link.pair.a], members[link.pair.b]};
  for (sweep::Finding& finding : pairs.findings) {
    if (!finding.corrupts && !all_timed(bench)) continue;
    for (int& rank : finding.ranks) rank = members[rank];
    outcome.findings.push_back({judge_link_finding(finding, bench.subjects()[finding.ranks.front()]),
                                part_of(finding.part, scope), finding.ranks,
                                sweep::describe(finding, bench.world().ranks())});
  }
  return outcome;
}

using Play = std::function<sweep::PairResult(Rig&)>;

/// Runs `play` in each group. A rank's rate is the median of its links, and a group's first rank gets the outcome.
std::vector<Measurement> play_in_groups(Bench& bench, Scope scope, const Play& play, Outcome& outcome) {
  std::vector<Measurement> measurements = bench.on_groups(scope, [&](Rig& rig, Measurement& own, auto& /*load*/) {
    if (rig.world().size() == 1) throw Unavailable("it needs two ranks");
    sweep::PairResult pairs = play(rig);
    std::vector<double> rates;
    for (const sweep::Link& link : pairs.links) {
      if (link.pair.a == rig.world().rank() || link.pair.b == rig.world().rank()) rates.push_back(link.bandwidth);
    }
    if (rig.world().is_root()) outcome = translate(std::move(pairs), bench, scope);
    if (rates.empty()) throw Unavailable("it has no partner");
    own.timed_steps = static_cast<int>(rates.size());
    own.rate = sweep::percentile(rates, 0.5);
    own.shape = fmt::format("median of {} links", rates.size());
  });
  for (int rank = 0; rank < std::ssize(measurements); ++rank) measurements[rank].leader = rank;
  return measurements;
}

/// The tournament itself measures a slow link again. A second one is for the ranks that miss their floor or peers.
void run_tournament(Bench& bench, TestResult& result, Scope scope, const Play& play) {
  Outcome own_outcome;
  std::vector<Measurement> measurements = play_in_groups(bench, scope, play, own_outcome);
  result = judge(*result.test, measurements, bench.court());
  if (std::ranges::any_of(result.figures, &Figure::slow)) {
    Outcome repeated;
    absorb(measurements, play_in_groups(bench, scope, play, repeated));
    result = judge(*result.test, measurements, bench.court());
  }
  for (Outcome& outcome : bench.world().all_gather_value(own_outcome)) {
    std::ranges::move(outcome.links, std::back_inserter(result.links));
    std::ranges::move(outcome.findings, std::back_inserter(result.findings));
  }
}

sweep::BlameOptions blame_options(const Bench& bench) { return {.tolerance = bench.plan().limits.tolerance}; }

}  // namespace

void inspect_peer_copies(Bench& bench, TestResult& result) {
  run_tournament(bench, result, Scope::kNode, [&](Rig& rig) {
    if (!rig.on_gpu()) throw Unavailable("the CPU backend has no peer-to-peer access");
    PeerCopies copies(rig);
    const auto measure = [&](const sweep::Round& round) { return copies.measure(round); };
    sweep::PairResult pairs =
        sweep::diagnose(rig.world().ranks(), {.loop = {}, .blame = blame_options(bench)}, measure);
    std::erase_if(pairs.links, [](const sweep::Link& link) { return link.bandwidth == 0; });
    if (pairs.links.empty()) throw Unavailable("the GPUs have no peer-to-peer access");
    sweep::set_expectations(pairs.links, rig.world().ranks(), blame_options(bench));
    pairs.findings = sweep::blame(pairs.links, rig.world().ranks());
    return pairs;
  });
}

void inspect_pairs(Bench& bench, TestResult& result) {
  constexpr int kMostRounds = 31;  // Enough partners to tell a node from a link, in minutes at any size.
  const bool one_node = std::ranges::all_of(bench.subjects(), [](const Subject& each) { return each.place.node == 0; });
  const sweep::PairOptions options{.bytes = all_timed(bench) ? 128 * kMebibyte : kMebibyte,
                                   .loop = {},
                                   .most_rounds = kMostRounds,
                                   .blame = blame_options(bench)};
  run_tournament(bench, result, one_node ? Scope::kNode : Scope::kCluster,
                 [&](Rig& rig) { return sweep::run_pairs(rig.world(), rig.world().collectives(), options); });
}

}  // namespace assay::health
