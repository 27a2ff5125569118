// From the bandwidths of pairs to the parts at fault.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cluster/placement.hpp"
#include "sweep/tournament.hpp"

namespace assay::sweep {

/// One entry of the pair matrix. Bandwidths are in GB/s each way, with both directions busy.
struct Link {
  Pair pair;
  int round = 0;
  int measurements = 1;
  double bandwidth = 0;  ///< The best of the measurements.
  double typical = 0;    ///< Of comparable pairs.
  double least = 0;      ///< Slow is below this.
  std::int64_t wrong = 0;

  [[nodiscard]] bool is_slow() const { return bandwidth < least; }
};

struct BlameOptions {
  double tolerance = 0.1;  ///< A pair may be this fraction below the typical, and more where the scatter is large.
  double floor_in_node = 0;
  double floor_between_nodes = 0;
};

/// Sets `typical` and `least`.
void set_expectations(std::vector<Link>& links, const std::vector<cluster::RankInfo>& ranks,
                      const BlameOptions& options);

struct Finding {
  enum class Part : std::uint8_t { kAll, kRail, kNode, kRank, kLink };
  Part part = Part::kLink;
  bool between_nodes = false;
  bool corrupts = false;           ///< Else it is slow.
  std::vector<int> ranks;          ///< Those at fault, or the ends of the links; ascending.
  std::vector<std::size_t> links;  ///< The bad links that this explains.
  std::size_t tested = 0;          ///< All that it was tested on.
  double bandwidth = 0;            ///< The median of `links`.
  double expected = 0;
};

/// Explains every slow or corrupting link by as few parts as it can. A part is blamed when its ranks each have at least
/// two bad links, and more bad links than good ones; what is left over is blamed on the links themselves.
std::vector<Finding> blame(const std::vector<Link>& links, const std::vector<cluster::RankInfo>& ranks);

/// "all", "rail", "node", "rank" or "link".
const char* name_of(Finding::Part part);

/// One sentence: which part, how bad, and on what evidence.
std::string describe(const Finding& finding, const std::vector<cluster::RankInfo>& ranks);

}  // namespace assay::sweep
