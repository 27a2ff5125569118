// The present state of the nodes that a set of results covers.
#pragma once

#include <string>
#include <vector>

#include "report/fleet/trend.hpp"

namespace assay::report {

/// Of the latest result in which that test ran on that node. A passive check thus clears no failed load.
struct LatestOutcome {
  Outcome outcome;
  int result = 0;
};

struct NodeState {
  std::string host;
  Grade grade = Grade::kPass;
  bool declines = false;
  std::string reason{};
  int reason_result = 0;  ///< The one that gave the reason, or else the latest.
  int latest_result = 0;
};

struct Fleet {
  explicit Fleet(std::vector<Digest> digests, double least_decline = kDefaultDecline);

  std::vector<Digest> results;  ///< The oldest first.
  Trends trends;
  /// By host and test. A decline is a warning of the test `trend`, a rate below the fleet's one of `peers`, and a
  /// setting that differs between the nodes' latest results one of `drift`.
  std::vector<LatestOutcome> outcomes;
  std::vector<NodeState> nodes;  ///< By host.

  /// For the page.
  [[nodiscard]] Json to_json() const;

  struct BadNodes {
    const char* title;
    std::vector<std::string> hosts;
  };

  /// Those that failed, those with only a warning, and those that decline. An empty list is left out.
  [[nodiscard]] std::vector<BadNodes> bad_nodes() const;
};

}  // namespace assay::report
