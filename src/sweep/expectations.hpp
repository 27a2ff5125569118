// How fast each pair of ranks should be, from its peers and from the design of the network.
#pragma once

#include <cstdint>
#include <vector>

#include "cluster/placement.hpp"
#include "sweep/topology.hpp"
#include "sweep/tournament.hpp"

namespace assay::sweep {

/// What carries a pair's messages. kRack is NVLink between nodes.
enum class Medium : std::uint8_t { kNode, kRack, kNetwork };

/// One entry of the pair matrix. Bandwidths are in GB/s each way, with both directions busy.
struct Link {
  Pair pair;
  int round = 0;
  int measurements = 1;
  double bandwidth = 0;  ///< The best of the measurements.
  double typical = 0;    ///< Of comparable pairs.
  double least = 0;      ///< Slow is below this.
  std::int64_t wrong = 0;
  Medium medium = Medium::kNode;

  [[nodiscard]] bool is_slow() const { return bandwidth < least; }
};

struct NetworkDesign {
  Topology topology{};
  /// By how much the design slows a path that leaves its leaf, then one that leaves its spine, and so on. The last
  /// holds for all higher levels.
  std::vector<double> taper{};
  bool uses_cliques = true;
  std::string note{};  ///< Why the cluster's own file was left aside.
};

struct BlameOptions {
  double tolerance = 0.1;  ///< A pair may be this fraction below the typical, and more where the scatter is large.
  double floor_in_node = 0;
  double floor_between_nodes = 0;
  NetworkDesign design{};
};

/// Sets `medium`, `typical` and `least`.
void set_expectations(std::vector<Link>& links, const std::vector<cluster::RankInfo>& ranks,
                      const BlameOptions& options);

}  // namespace assay::sweep
