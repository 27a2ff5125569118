// The structure of the network between nodes, as a tree of switches.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/placement.hpp"

namespace assay::sweep {

struct Topology {
  enum class Source : std::uint8_t { kNone, kFile, kCliques, kMeasurements };

  struct Switch {
    std::string name;  ///< "leaf s3" or "spine s0". Empty for a root that only joins separate trees.
    int level = 1;     ///< 1 for a leaf.
    int parent = -1;
  };

  Source source = Source::kNone;
  std::vector<Switch> switches{};
  std::vector<int> leaves{};  ///< By node; -1 for one that is not in the tree.

  [[nodiscard]] bool empty() const { return leaves.empty(); }

  /// The lowest switch above both nodes, or -1.
  [[nodiscard]] int common_switch(int node_a, int node_b) const;
};

/// Reads Slurm's topology.conf, with switches or with blocks, and the files that it includes. `names` has the names
/// that each node may have in it. Switches that serve the same nodes or switches count as one. Throws InputError, with
/// the path and the line.
Topology parse_topology(const std::function<std::string(const std::string& path)>& read, const std::string& path,
                        const std::vector<std::vector<std::string>>& names);

/// The names in one of Slurm's host lists, such as "n[01-03,7],login". Throws InputError.
std::vector<std::string> expand_hosts(std::string_view list);

/// A leaf for each NVLink clique of several nodes; empty if there is none.
Topology racks_of(const std::vector<cluster::RankInfo>& ranks);

/// A leaf for each set of nodes that `fast_paths` connect; empty unless there are two such sets.
Topology groups_of(const std::vector<std::pair<int, int>>& fast_paths, const std::vector<cluster::RankInfo>& ranks);

}  // namespace assay::sweep
