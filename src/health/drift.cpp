// Versions and settings that should be the same throughout a fleet.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>
#include <utility>

#include "health/most_common.hpp"
#include "health/rules.hpp"

namespace assay::health {
namespace {

template <typename T>
void note_setting(Configuration& all, const char* name, const Known<T>& setting) {
  if (setting.known()) all.emplace_back(name, fmt::format("{}", setting.value));
}

Known<std::string> on_or_off(const Known<bool>& setting) {
  return setting.map([](bool on) { return std::string(on ? "on" : "off"); });
}

void compare_settings(const std::vector<RankFacts>& rank_facts, Part part, std::vector<Finding>& found) {
  using Readers = std::vector<std::pair<int, std::string>>;
  std::map<std::pair<std::string, std::string>, Readers> by_model_and_name;
  for (const RankFacts& facts : rank_facts) {
    for (const auto& [name, value] : part == Part::kGpu ? facts.gpu_settings : facts.node_settings)
      by_model_and_name[{facts.gpu_model, name}].emplace_back(facts.placement.rank, value);
  }
  for (const auto& [key, readers] : by_model_and_name) {
    std::vector<std::string> values;
    for (const auto& [rank, value] : readers) values.push_back(value);
    const std::string usual = most_common(values);
    for (const auto& [rank, value] : readers) {
      if (value == usual) continue;
      found.push_back({Verdict::kWarn, part, part == Part::kGpu ? std::vector{rank} : ranks_of_node(rank_facts, rank),
                       fmt::format("its {} is {}, where its peers have {}", key.second, value, usual)});
    }
  }
}

}  // namespace

// Other cards of one model come from many makers, with their own firmware and power limits.
Configuration gpu_settings(const device::GpuFacts& gpu) {
  if (classify(gpu).value != GpuClass::kDataCentre) return {};
  Configuration all;
  note_setting(all, "InfoROM", gpu.inforom);
  note_setting(all, "ECC mode", on_or_off(gpu.ecc_enabled));
  note_setting(all, "MIG mode", on_or_off(gpu.mig_enabled));
  note_setting(all, "persistence mode", on_or_off(gpu.persistent));
  note_setting(all, "highest PCIe generation", gpu.pcie_max_generation);
  note_setting(all, "power limit",
               gpu.power_limit_watts.map([](double watts) { return fmt::format("{:.0f} W", watts); }));
  return all;
}

Configuration node_settings(const Inventory& inventory) {
  Configuration all = device::read_host_settings();
  note_setting(all, "driver", inventory.gpu.driver_version);
  if (!inventory.pci.iommu.empty()) all.emplace_back("IOMMU mode", inventory.pci.iommu);
  std::set<std::string> firmware;
  for (const device::InfinibandPort& port : inventory.fabric) firmware.insert(port.firmware);
  firmware.erase("");
  if (!firmware.empty()) all.emplace_back("adapter firmware", fmt::format("{}", fmt::join(firmware, " and ")));
  return all;
}

std::vector<Finding> judge_settings(const std::vector<RankFacts>& rank_facts, const Limits& /*limits*/) {
  std::vector<Finding> found;
  compare_settings(rank_facts, Part::kNode, found);
  compare_settings(rank_facts, Part::kGpu, found);
  return found;
}

}  // namespace assay::health
