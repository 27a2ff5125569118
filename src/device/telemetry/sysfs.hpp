// What the kernel tells about the PCI bus and the RDMA adapters. `root` is where /sys and /proc are found.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "device/telemetry/counters.hpp"
#include "device/telemetry/known.hpp"

namespace assay::device {

/// Empty, or $ASSAY_SYSFS_ROOT for a simulated machine.
std::string sysfs_root();

struct InfinibandPort {
  std::string name;        ///< "mlx5_0:1".
  std::string state;       ///< "ACTIVE", "INIT", "ARMED" or "DOWN".
  std::string link_layer;  ///< "InfiniBand", "Ethernet" for RoCE, or "EFA".
  double rate_gbits = 0;   ///< Meaningless unless it is active.
  std::string chip;        ///< The PCI device ID.
  std::string model;       ///< Equal for cards of one part number.
  std::string card;        ///< Equal for the ports of one card.
  std::string pci_path;    ///< As PciPlace::path.
  std::int64_t pcie_width = 0, pcie_max_width = 0;
  std::int64_t link_downed = 0, symbol_errors = 0;  ///< Since the counters were cleared.
  Counters counters{};                              ///< Those two and the other errors, under the names of their files.
  std::string firmware{};

  [[nodiscard]] bool is_active() const { return state == "ACTIVE"; }
};

/// By name. A virtual function is left out where its physical one is listed.
Known<std::vector<InfinibandPort>> read_infiniband(const std::string& root = sysfs_root());

/// How a network card can reach GPU memory: "nvidia-peermem", "efa_nv_peermem", "DMA-BUF" or "none".
Known<std::string> read_gpudirect(const std::string& root = sysfs_root());

/// Whether the device hangs off a port to the outside, such as Thunderbolt.
Known<bool> is_external(const std::string& pci_bus_id, const std::string& root = sysfs_root());

/// Empty or -1 where the kernel does not tell.
struct PciPlace {
  std::string path;  ///< From the host bridge through the switches to the device.
  int numa_node = -1;
  std::vector<int> cores;  ///< Those of that NUMA node, ascending.
};

/// Reads "0-3,8".
std::vector<int> parse_core_list(const std::string& text);

PciPlace read_pci_place(const std::string& pci_bus_id, const std::string& root = sysfs_root());

/// Each is empty where there is none, or the kernel does not tell.
struct PciSetup {
  std::string slot;   ///< The firmware's name for the slot of the device, or of a bridge above it.
  std::string iommu;  ///< "identity", or "DMA" if it translates addresses.
  std::string
      redirecting_port;  ///< A switch's port above it, whose ACS sends peer traffic to the CPU. Only root sees it.
};

PciSetup read_pci_setup(const std::string& pci_bus_id, const std::string& root = sysfs_root());

/// Unknown on a machine without NVSwitches, and in a container, which hides the host's processes.
Known<bool> fabric_manager_runs(const std::string& root = sysfs_root());

/// The kernel's release, the BIOS and the CPU's governor, by name, as far as they can be read.
std::vector<std::pair<std::string, std::string>> read_host_settings(const std::string& root = sysfs_root());

/// NVIDIA's, whether or not a driver has taken them.
int count_gpus_on_bus(const std::string& root = sysfs_root());

}  // namespace assay::device
