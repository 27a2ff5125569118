// The order in which pairs of ranks are measured.
#pragma once

#include <vector>

#include "cluster/placement.hpp"

namespace assay::sweep {

struct Pair {
  int a = 0;
  int b = 0;  ///< Above a.
  bool operator==(const Pair&) const = default;
};

/// Pairs that are measured at the same time; no rank is in two.
using Round = std::vector<Pair>;

/// The first `most_rounds` rounds of a round robin among players 0 to players - 1.
std::vector<Round> round_robin(int players, int most_rounds);

/// First the ranks of each node among themselves, in all nodes at once. Then the nodes among themselves, pairing the
/// ranks of each rail (those with the same local rank). `most_rounds` caps each of the two.
std::vector<Round> plan_tournament(const std::vector<cluster::RankInfo>& ranks, int most_rounds);

}  // namespace assay::sweep
