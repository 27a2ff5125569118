// The rules about nodes, settings and sensors. Each is a pure function of what was read.
#pragma once

#include "health/test.hpp"

namespace assay::health {

/// Missing, untested and shared GPUs.
std::vector<Finding> judge_gpu_counts(const std::vector<RankFacts>& rank_facts, const cluster::DeviceChoice& choice,
                                      const Limits& limits);

/// Fewer active NVLinks or InfiniBand ports than the peers have.
std::vector<Finding> judge_wiring(const std::vector<RankFacts>& rank_facts);

/// Within a node, only a switch makes all pairs equally fast. Without one, a pair may be slow by design.
Verdict judge_link_finding(const sweep::Finding& finding, const RankFacts& at_fault);

// The findings of these three name no rank.

/// ECC, row remapping, NVLinks, the power limit and other processes.
std::vector<Finding> judge_state(const Inventory& inventory);

/// `loaded` says that the GPU has worked during the readings.
std::vector<Finding> judge_pcie(const Inventory& inventory, const Readings& readings, bool loaded);

/// Throttling, temperature, Xid events, and what has changed for the worse from `start` to `now`.
std::vector<Finding> judge_sensors(const Inventory& start, const device::GpuFacts& now, const Readings& readings,
                                   const Limits& limits);

}  // namespace assay::health
