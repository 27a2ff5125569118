#include "device/telemetry/sysfs.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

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

/// 0 if the file cannot be read.
std::int64_t number_in(const fs::path& path) { return std::strtoll(first_line(path).c_str(), nullptr, 10); }

/// Empty if there is nothing.
fs::path resolved(const fs::path& link) {
  std::error_code ignored;
  return fs::canonical(link, ignored);
}

/// Discards are left out, since congestion causes them too. An Ethernet port counts its lost links as a network device.
Counters read_port_errors(const fs::path& adapter, const fs::path& port) {
  Counters counters;
  const auto add = [&](const fs::path& file) {
    const std::string text = first_line(file);
    if (text.find_first_of("0123456789") == 0)
      counters.emplace_back(file.filename(), std::strtoll(text.c_str(), nullptr, 10));
  };
  for (const char* name : {"link_downed", "symbol_error", "link_error_recovery", "port_rcv_errors",
                           "local_link_integrity_errors", "excessive_buffer_overrun_errors"})
    add(port / "counters" / name);
  const std::vector<fs::path> devices = entries(adapter / "device/net");
  if (devices.size() == 1 && first_line(port / "link_layer") == "Ethernet") add(devices[0] / "carrier_down_count");
  return counters;
}

/// The extended capabilities form a list from byte 256 on. Each begins with 16 bits of ID, 4 of version and 12 that
/// locate the next. That of ACS has its control register 6 bytes in, where bits 2 and 3 redirect peer traffic.
bool redirects_peer_traffic(const fs::path& bridge) {
  constexpr std::uint32_t kAcs = 0x000d;
  constexpr std::uint32_t kRedirects = 0xcU << 16U;
  std::array<std::uint32_t, 1025> words{};
  std::ifstream(bridge / "config", std::ios::binary).read(reinterpret_cast<char*>(words.data()), 4096);
  for (std::size_t at = 64, steps = 0; at >= 64 && steps < words.size(); at = words[at] >> 22U, ++steps) {
    if ((words[at] & 0xffffU) == kAcs) return (words[at + 1] & kRedirects) != 0;
  }
  return false;
}

InfinibandPort read_port(const fs::path& adapter, const fs::path& port) {
  constexpr const char* kAmazon = "0x1d0f";  // Its adapters give their link layer as "Unknown".
  const fs::path device = resolved(adapter / "device");
  const std::string state = first_line(port / "state");  // "4: ACTIVE"
  const Counters errors = read_port_errors(adapter, port);
  // The driver's start may count as one.
  const std::int64_t carrier_losses = count_of(errors, "carrier_down_count") - 1;
  const std::string chip = first_line(adapter / "device/device");
  const bool is_efa = first_line(adapter / "device/vendor") == kAmazon;
  return {.name = adapter.filename().string() + ':' + port.filename().string(),
          .state = state.substr(state.find(' ') + 1),
          .link_layer = is_efa ? "EFA" : first_line(port / "link_layer"),
          .rate_gbits = std::strtod(first_line(port / "rate").c_str(), nullptr),
          .chip = chip,
          .model = chip + first_line(adapter / "board_id"),
          .card = device.empty() ? adapter.filename() : device.stem(),  // Without the PCI function.
          .pci_path = device,
          .pcie_width = number_in(adapter / "device/current_link_width"),
          .pcie_max_width = number_in(adapter / "device/max_link_width"),
          .link_downed = std::max(number_in(port / "counters/link_downed"), carrier_losses),
          .symbol_errors = number_in(port / "counters/symbol_error"),
          .counters = errors,
          .firmware = first_line(adapter / "fw_ver")};
}

}  // namespace

std::string sysfs_root() {
  const char* root = std::getenv("ASSAY_SYSFS_ROOT");
  return root == nullptr ? "" : root;
}

Known<std::vector<InfinibandPort>> read_infiniband(const std::string& root) {
  if (!is_there(root + "/sys/class")) return {{}, "there is no /sys/class"};
  std::vector<InfinibandPort> ports;
  for (const fs::path& adapter : entries(root + "/sys/class/infiniband")) {
    if (!entries(adapter / "device/physfn/infiniband").empty()) continue;
    for (const fs::path& port : entries(adapter / "ports")) ports.push_back(read_port(adapter, port));
  }
  return {ports, {}};
}

Known<std::string> read_gpudirect(const std::string& root) {
  if (is_there(root + "/sys/module/nvidia_peermem") || is_there(root + "/sys/module/nv_peer_mem")) {
    return {"nvidia-peermem", {}};
  }
  if (is_there(root + "/sys/module/efa_nv_peermem")) return {"efa_nv_peermem", {}};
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

std::vector<int> parse_core_list(const std::string& text) {
  constexpr int kLastCore = 8191;
  std::vector<int> cores;
  std::istringstream list(text);
  for (int first = 0; list >> first; list.ignore()) {
    int last = first;
    if (list.peek() == '-') list.ignore() >> last;
    for (int core = std::max(first, 0); core <= std::min(last, kLastCore); ++core) cores.push_back(core);
  }
  return cores;
}

PciPlace read_pci_place(const std::string& pci_bus_id, const std::string& root) {
  if (pci_bus_id.empty()) return {};
  const fs::path device = root + "/sys/bus/pci/devices/" + pci_bus_id;
  return {.path = resolved(device),
          .numa_node = is_there(device / "numa_node") ? static_cast<int>(number_in(device / "numa_node")) : -1,
          .cores = parse_core_list(first_line(device / "local_cpulist"))};
}

PciSetup read_pci_setup(const std::string& pci_bus_id, const std::string& root) {
  if (pci_bus_id.empty()) return {};
  const fs::path device = resolved(root + "/sys/bus/pci/devices/" + pci_bus_id);
  if (device.empty()) return {};
  PciSetup setup;
  const std::string domain_type = first_line(device / "iommu_group/type");
  setup.iommu = domain_type.substr(0, domain_type.find('-'));  // DMA-FQ only flushes later.
  if (!is_there(device / "iommu_group")) setup.iommu = "off";
  const std::vector<fs::path> slots = entries(root + "/sys/bus/pci/slots");
  for (fs::path step = device; is_there(step / "class"); step = step.parent_path()) {
    for (const fs::path& slot : slots) {
      if (setup.slot.empty() && first_line(slot / "address") == step.stem()) setup.slot = slot.filename();
    }
    const bool is_in_switch = step != device && is_there(step.parent_path() / "class");  // Not the root port.
    if (is_in_switch && setup.redirecting_port.empty() && redirects_peer_traffic(step))
      setup.redirecting_port = step.filename();
  }
  return setup;
}

Known<bool> fabric_manager_runs(const std::string& root) {
  if (entries(root + "/proc/driver/nvidia-nvswitch/devices").empty()) return {false, "it has no NVSwitch of its own"};
  if (first_line(root + "/proc/2/comm") != "kthreadd") return {false, "the host's processes are hidden"};
  return Known<bool>::of(std::ranges::any_of(entries(root + "/proc"), [](const fs::path& process) {
    return first_line(process / "comm") == "nv-fabricmanage";  // The kernel keeps 15 characters.
  }));
}

std::vector<std::pair<std::string, std::string>> read_host_settings(const std::string& root) {
  std::vector<std::pair<std::string, std::string>> settings = {
      {"kernel", first_line(root + "/proc/sys/kernel/osrelease")},
      {"BIOS", first_line(root + "/sys/class/dmi/id/bios_version")},
      {"CPU governor", first_line(root + "/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")}};
  std::erase_if(settings, [](const auto& setting) { return setting.second.empty(); });
  return settings;
}

int count_gpus_on_bus(const std::string& root) {
  return static_cast<int>(std::ranges::count_if(entries(root + "/sys/bus/pci/devices"), [](const fs::path& device) {
    return first_line(device / "vendor") == "0x10de" && first_line(device / "class").starts_with("0x03");
  }));
}

}  // namespace assay::device
