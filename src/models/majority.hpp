#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace assay::models {

/// One rank's digest. Ranks of one group should have the same.
struct RankDigest {
  int group = 0;
  std::uint64_t digest = 0;
};

/// The ranks whose digest differs from the majority's in their group; all of a group that has no majority.
inline std::vector<int> minority_ranks(const std::vector<RankDigest>& digests) {
  std::map<int, int> members;
  std::map<std::pair<int, std::uint64_t>, int> votes;
  for (const RankDigest& own : digests) {
    ++members[own.group];
    ++votes[{own.group, own.digest}];
  }
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(digests); ++rank) {
    const RankDigest& own = digests[rank];
    if (2 * votes[{own.group, own.digest}] <= members[own.group]) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace assay::models
