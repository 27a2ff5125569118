// Made-up clusters for testing rules about placement.
#pragma once

#include <string>
#include <vector>

#include "cluster/placement.hpp"

namespace assay::test {

/// Hosts n0, n1, ..., each with a well-placed rank on each of its GPUs.
inline std::vector<cluster::RankInfo> healthy_cluster(int nodes, int gpus_per_node) {
  std::vector<cluster::RankInfo> ranks;
  for (int number = 0; number < nodes * gpus_per_node; ++number) {
    cluster::RankInfo& rank = ranks.emplace_back();
    rank.rank = number;
    rank.node = number / gpus_per_node;
    rank.host = "n" + std::to_string(rank.node);
    rank.local_rank = rank.device.ordinal = number % gpus_per_node;
    rank.visible_gpus = gpus_per_node;
    rank.cores = {2 * rank.local_rank, 2 * rank.local_rank + 1};
    rank.host_cores = 2 * gpus_per_node;
    rank.nccl_version = "2.28.3";
    rank.device.backend = device::Backend::kCuda;
    rank.device.name = "NVIDIA H100";
    rank.device.uuid = "GPU-" + std::to_string(number);
    rank.device.pci_bus_id = "0000:0" + std::to_string(rank.local_rank) + ":00.0";
    rank.device.driver_version = "580.1";
  }
  return ranks;
}

}  // namespace assay::test
