#include "device/telemetry/sysfs.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace assay::device {
namespace {

namespace fs = std::filesystem;

/// Empty if the file cannot be read.
std::string first_line(const fs::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

std::vector<fs::path> entries(const fs::path& folder) {
  std::error_code ignored;
  std::vector<fs::path> found(fs::directory_iterator(folder, ignored), {});
  std::ranges::sort(found);
  return found;
}

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

}  // namespace

Known<std::vector<InfinibandPort>> read_infiniband(const std::string& root) {
  if (!is_there(root + "/sys/class")) return {{}, "there is no /sys/class"};
  std::vector<InfinibandPort> ports;
  for (const fs::path& adapter : entries(root + "/sys/class/infiniband")) {
    for (const fs::path& port : entries(adapter / "ports")) {
      const std::string state = first_line(port / "state");  // "4: ACTIVE"
      ports.push_back({.name = adapter.filename().string() + ':' + port.filename().string(),
                       .state = state.substr(state.find(' ') + 1),
                       .link_layer = first_line(port / "link_layer"),
                       .rate_gbits = std::strtod(first_line(port / "rate").c_str(), nullptr)});
    }
  }
  return {ports, {}};
}

Known<std::string> read_gpudirect(const std::string& root) {
  if (is_there(root + "/sys/module/nvidia_peermem") || is_there(root + "/sys/module/nv_peer_mem")) {
    return {"nvidia-peermem", {}};
  }
  const std::string driver = first_line(root + "/proc/driver/nvidia/version");
  if (driver.empty()) return {{}, "/proc/driver/nvidia/version cannot be read"};
  return {driver.find("Open Kernel Module") == std::string::npos ? "none" : "DMA-BUF", {}};
}

// Since Linux 5.14 the devices below an external-facing port are marked as removable.
Known<bool> is_external(const std::string& pci_bus_id, const std::string& root) {
  const fs::path device = root + "/sys/bus/pci/devices/" + pci_bus_id;
  if (pci_bus_id.empty() || !is_there(device)) return {false, "/sys/bus/pci does not list the card"};
  return {first_line(device / "removable") == "removable", {}};
}

int count_gpus_on_bus(const std::string& root) {
  return static_cast<int>(std::ranges::count_if(entries(root + "/sys/bus/pci/devices"), [](const fs::path& device) {
    return first_line(device / "vendor") == "0x10de" && first_line(device / "class").starts_with("0x03");
  }));
}

}  // namespace assay::device
