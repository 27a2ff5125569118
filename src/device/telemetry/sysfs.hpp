// What the kernel tells about the PCI bus and InfiniBand. `root` is where /sys and /proc are found.
#pragma once

#include <string>
#include <vector>

#include "device/telemetry/known.hpp"

namespace assay::device {

struct InfinibandPort {
  std::string name;        ///< "mlx5_0:1".
  std::string state;       ///< "ACTIVE", "INIT", "ARMED" or "DOWN".
  std::string link_layer;  ///< "InfiniBand", or "Ethernet" for RoCE.
  double rate_gbits = 0;
};

/// By name.
Known<std::vector<InfinibandPort>> read_infiniband(const std::string& root = "");

/// How a network card can reach GPU memory: "nvidia-peermem", "DMA-BUF" or "none".
Known<std::string> read_gpudirect(const std::string& root = "");

/// Whether the device hangs off a port to the outside, such as Thunderbolt.
Known<bool> is_external(const std::string& pci_bus_id, const std::string& root = "");

/// NVIDIA's, whether or not a driver has taken them.
int count_gpus_on_bus(const std::string& root = "");

}  // namespace assay::device
