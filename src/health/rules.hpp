// The rules about nodes, settings and sensors. Each is a pure function of what was read.
#pragma once

#include <optional>

#include "health/test.hpp"

namespace assay::health {

/// Missing, untested and shared GPUs.
std::vector<Finding> judge_gpu_counts(const std::vector<RankFacts>& rank_facts, const cluster::DeviceChoice& choice,
                                      const Limits& limits);

/// For nodes that ran apart: fewer GPUs in the driver than another has. A node that gives no number is left out.
std::vector<Finding> compare_listed_gpus(const std::vector<RankFacts>& rank_facts, const Limits& limits);

/// Fewer active NVLinks or ports than the peers have, another VBIOS, or no GPUDirect RDMA where they have it.
std::vector<Finding> judge_wiring(const std::vector<RankFacts>& rank_facts, const Limits& limits);

/// Another driver, firmware or setting than most peers have.
std::vector<Finding> judge_settings(const std::vector<RankFacts>& rank_facts, const Limits& limits);

/// Within a node, only a switch makes all pairs equally fast. Without one, a pair may be slow by design.
Verdict judge_link_finding(const sweep::Finding& finding, const RankFacts& at_fault);

// The findings from here on name no rank.

/// ECC, row remapping, NVLinks, the power limit and other processes.
std::vector<Finding> judge_state(const Inventory& inventory, const Limits& limits);

/// The state, rate and counters of the node's fabric ports, and GPUDirect RDMA.
std::vector<Finding> judge_ports(const Inventory& inventory, const Limits& limits);

/// What has happened to the ports that were active at the start.
std::vector<Finding> judge_port_changes(const Ports& start, const Ports& now);

/// Nothing for a code that is to be ignored.
std::optional<Finding> judge_xid(int code);

/// For one from before the run, which may have been another program's fault. `fatal` is what the log says.
std::optional<Finding> judge_earlier_xid(int code, bool fatal);

/// The GPU's own errors. For the node, also those of the NVSwitches and of the GPUs that nobody else reads.
std::vector<Finding> judge_kernel_log(const Inventory& inventory, const Limits& limits, bool speaks_for_node);

/// The errors of a GPU's links before the run, and those that came in its `seconds`.
std::vector<Finding> judge_counters(const device::Counters& start, const device::Counters& now, double seconds);

/// ACS and the IOMMU.
std::vector<Finding> judge_peer_routing(const Inventory& inventory);

std::vector<Finding> judge_fabric_manager(const Inventory& inventory);

/// For readings of a single sample.
std::vector<Finding> judge_present_throttling(const Readings& readings);

/// `loaded` says that the GPU has worked during the readings.
std::vector<Finding> judge_pcie(const Inventory& inventory, const Readings& readings, bool loaded);

/// Throttling, temperature, Xid events, and what has changed for the worse from `start` to `now`.
std::vector<Finding> judge_sensors(const Inventory& start, const device::GpuFacts& now, const Readings& readings,
                                   const Limits& limits);

}  // namespace assay::health
