#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace assay::models {

/// Ranks of one group should have the same digest.
struct Claim {
  int group = 0;
  std::uint64_t digest = 0;
};

/// The ranks whose digest is not that of more than half of their group.
inline std::vector<int> dissenters(const std::vector<Claim>& claims) {
  std::map<int, int> members;
  std::map<std::pair<int, std::uint64_t>, int> votes;
  for (const Claim& claim : claims) {
    ++members[claim.group];
    ++votes[{claim.group, claim.digest}];
  }
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(claims); ++rank) {
    const Claim& claim = claims[rank];
    if (2 * votes[{claim.group, claim.digest}] <= members[claim.group]) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace assay::models
