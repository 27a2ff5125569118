// A node's ports to the network that joins the GPUs, as opposed to those for storage and management.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "device/telemetry/sysfs.hpp"

namespace assay::health {

using Ports = std::vector<device::InfinibandPort>;

/// Those that `nccl_ib_hca` selects, in the syntax of NCCL_IB_HCA; all if it matches none. Unless it names adapters in
/// full, only the ports of the kind of card that carries most between all its cards, and of their replacements.
Ports fabric_ports(const Ports& all, std::string_view nccl_ib_hca, int gpus);

/// "mlx5_0:1, mlx5_3:1", with at most four names.
std::string name_ports(const Ports& ports);

/// The active ports that share most of their way through the PCIe switches with the GPU. None if the machine hides its
/// switches.
Ports nearest_ports(const Ports& fabric, const std::string& gpu_path);

}  // namespace assay::health
