#include "health/rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "device/specification.hpp"

namespace assay::health {
namespace {

using enum Verdict;

Finding about_gpu(Verdict verdict, std::string message) { return {verdict, Part::kGpu, {}, std::move(message)}; }

struct Node {
  const RankFacts* first = nullptr;
  std::vector<int> ranks;
  std::map<std::string, std::vector<int>> users;  ///< Of each GPU.
  int visible = 0;
  bool has_device_error = false;

  [[nodiscard]] Finding finding(Verdict verdict, std::string message) const {
    return {verdict, Part::kNode, ranks, std::move(message)};
  }

  /// A launcher may show each rank only its own.
  [[nodiscard]] int gpus(const cluster::DeviceChoice& choice) const {
    if (choice.kind == cluster::DeviceChoice::Kind::kCpu) return first->gpus_listed;
    return std::max(visible, static_cast<int>(users.size()));
  }
};

std::vector<Node> nodes_of(const std::vector<RankFacts>& rank_facts) {
  std::vector<Node> nodes;
  for (const RankFacts& facts : rank_facts) {
    const cluster::RankInfo& placement = facts.placement;
    if (placement.node == std::ssize(nodes)) nodes.emplace_back().first = &facts;
    Node& node = nodes[placement.node];
    node.ranks.push_back(placement.rank);
    node.visible = std::max(node.visible, placement.visible_gpus);
    node.has_device_error = node.has_device_error || !facts.device_error.empty();
    if (!placement.device.uuid.empty()) node.users[placement.device.uuid].push_back(placement.rank);
  }
  return nodes;
}

std::string gpus_text(int count) { return fmt::format("{} GPU{}", count, count == 1 ? "" : "s"); }

bool names_a_shared_gpu(const cluster::DeviceChoice& choice) {
  return choice.ordinals.size() == 1 ||
         std::set(choice.ordinals.begin(), choice.ordinals.end()).size() < choice.ordinals.size();
}

void judge_use(const Node& node, const std::vector<RankFacts>& rank_facts, const cluster::DeviceChoice& choice,
               const Limits& limits, std::vector<Finding>& found) {
  for (const auto& [uuid, ranks] : node.users) {
    if (ranks.size() == 1 || limits.share_gpus || names_a_shared_gpu(choice)) continue;
    const std::string sharers = "ranks " + cluster::format_ranges(ranks);
    if (rank_facts[ranks.front()].placement.device.name.find(" MIG ") != std::string::npos) {
      // CUDA shows a process only the first of a card's slices, whatever the job was given.
      found.push_back(node.finding(kWarn, sharers + " share one MIG slice; give each its own in CUDA_VISIBLE_DEVICES"));
    } else {
      found.push_back(node.finding(
          kFail,
          fmt::format("{} share one GPU, as {} ranks found {}; if none is missing, start fewer or give --share-gpus",
                      sharers, node.ranks.size(), gpus_text(static_cast<int>(node.users.size())))));
    }
  }
  if (!choice.ordinals.empty() || choice.kind == cluster::DeviceChoice::Kind::kCpu || node.has_device_error) return;
  const int present = std::max(node.first->gpus_listed, node.first->gpus_on_bus);
  const int used = static_cast<int>(node.users.size());
  if (used == 0 && present > 0) {
    found.push_back(node.finding(kFail, fmt::format("it has {}, but CUDA can use none", gpus_text(present))));
  } else if (used == 0) {
    found.push_back(node.finding(kWarn, "it has no GPU, so only its CPU was tested"));
  } else if (used < node.visible) {
    found.push_back(node.finding(
        kWarn, fmt::format("only {} of its {} had a rank and were tested", used, gpus_text(node.visible))));
  }
}

void judge_remapping(const device::GpuFacts& gpu, std::vector<Finding>& found) {
  if (gpu.remap_failed.value) found.push_back(about_gpu(kFail, "a row of its memory could not be remapped"));
  if (gpu.remap_pending.value) {
    found.push_back(about_gpu(kFail, "bad memory waits to be remapped or retired, which takes a reset"));
  }
}

void judge_throttling(const Readings& readings, const Limits& limits, std::vector<Finding>& found) {
  constexpr double kBriefSeconds = 2;
  constexpr double kLongSeconds = 60;
  const double seconds = readings.throttled_seconds;
  const double fraction = seconds / readings.seconds;
  const bool matters = seconds >= kBriefSeconds && (fraction > limits.most_throttled / 5 || seconds >= kLongSeconds);
  if (!matters) return;
  std::string causes;
  for (std::size_t i = 1; i < kClockEvents.size(); ++i) {
    if (readings.event_seconds[i] > 0) causes += fmt::format("{}{}", causes.empty() ? "" : ", ", kClockEvents[i].name);
  }
  found.push_back(
      about_gpu(fraction > limits.most_throttled ? kFail : kWarn,
                fmt::format("throttled for {:.0f} s, {:.1f}% of the time ({})", seconds, 100 * fraction, causes)));
}

/// On a board, as opposed to a card with optional bridges.
bool is_built_for_nvlink(std::string_view name) {
  const device::Specification* model = device::find_specification(name);
  return model != nullptr && model->nvlink_gbs > 0;
}

// MIG turns the links off, and so may a virtual machine that is given only some of a board's GPUs.
void judge_nvlinks(const Inventory& inventory, std::vector<Finding>& found) {
  const device::GpuFacts& gpu = inventory.gpu;
  const std::int64_t active = gpu.nvlinks_active.value;
  if (!is_built_for_nvlink(gpu.model.value) || active >= gpu.nvlinks.value) return;
  if (active > 0) {
    found.push_back(about_gpu(kFail, fmt::format("only {} of its {} NVLinks are active", active, gpu.nvlinks.value)));
  } else if (inventory.topology.value.pci_bus_ids.size() > 1 && !gpu.mig_enabled.value) {
    found.push_back(about_gpu(kWarn, fmt::format("none of its {} NVLinks is active", gpu.nvlinks.value)));
  }
}

struct Xid {
  int code;
  Verdict verdict;
  const char* meaning;
};

/// Those that any faulty program can cause only warn. One that is not listed fails.
constexpr auto kXids = std::to_array<Xid>({{13, kWarn, "an exception in a kernel"},
                                           {31, kWarn, "a page fault"},
                                           {43, kWarn, "a program's work was stopped"},
                                           {45, kWarn, "a program was ended during its work"},
                                           {48, kFail, "a double-bit ECC error"},
                                           {63, kFail, "bad memory was found"},
                                           {64, kFail, "bad memory could not be remapped"},
                                           {74, kFail, "an NVLink error"},
                                           {79, kFail, "the GPU fell off the bus"},
                                           {92, kWarn, "many single-bit ECC errors"},
                                           {94, kFail, "a contained ECC error"},
                                           {95, kFail, "an uncontained ECC error"},
                                           {119, kFail, "its system processor timed out"}});

Finding judge_xid(int code) {
  const auto* known = std::ranges::find(kXids, code, &Xid::code);
  if (known == kXids.end()) return about_gpu(kFail, fmt::format("Xid {}", code));
  return about_gpu(known->verdict, fmt::format("Xid {}: {}", code, known->meaning));
}

}  // namespace

std::vector<Finding> judge_gpu_counts(const std::vector<RankFacts>& rank_facts, const cluster::DeviceChoice& choice,
                                      const Limits& limits) {
  const std::vector<Node> nodes = nodes_of(rank_facts);
  int most = 0;
  for (const Node& node : nodes) most = std::max(most, node.gpus(choice));
  const bool given = limits.expected_gpus > 0;
  const int wanted = given ? limits.expected_gpus : most;
  std::vector<Finding> found;
  for (const Node& node : nodes) {
    if (node.gpus(choice) < wanted) {
      found.push_back(node.finding(kFail, fmt::format("it has {}, where {} {}", gpus_text(node.gpus(choice)),
                                                      given ? "--expect-gpus is" : "its peers have", wanted)));
    }
    judge_use(node, rank_facts, choice, limits, found);
  }
  return found;
}

std::vector<Finding> judge_wiring(const std::vector<RankFacts>& rank_facts) {
  std::map<std::string, int> most_links;
  std::map<std::string, double> most_gbits;
  std::set<int> linked_nodes;
  for (const RankFacts& each : rank_facts) {
    const std::string& model = each.placement.device.name;
    most_links[model] = std::max(most_links[model], each.nvlinks_active);
    most_gbits[model] = std::max(most_gbits[model], each.all_ports_gbits);
    if (each.nvlinks_active > 0) linked_nodes.insert(each.placement.node);
  }
  std::vector<Finding> found;
  for (const RankFacts& each : rank_facts) {
    const int most = most_links[each.placement.device.name];
    if (each.nvlinks_active >= most) continue;
    const bool cut_off = each.nvlinks_active == 0 && linked_nodes.contains(each.placement.node) &&
                         is_built_for_nvlink(each.placement.device.name);
    found.push_back({cut_off ? kFail : kWarn,
                     Part::kGpu,
                     {each.placement.rank},
                     fmt::format("{} NVLinks are active, where its peers have {}", each.nvlinks_active, most)});
  }
  for (const Node& node : nodes_of(rank_facts)) {
    const double most = most_gbits[node.first->placement.device.name];
    if (node.first->all_ports_gbits >= most) continue;
    found.push_back(node.finding(kWarn, fmt::format("its active InfiniBand ports carry {:g} Gb/s, and its peers' {:g}",
                                                    node.first->all_ports_gbits, most)));
  }
  return found;
}

Verdict judge_link_finding(const sweep::Finding& finding, const RankFacts& at_fault) {
  return finding.corrupts || finding.between_nodes || at_fault.on_nvswitch ? kFail : kWarn;
}

std::vector<Finding> judge_state(const Inventory& inventory) {
  const device::GpuFacts& gpu = inventory.gpu;
  std::vector<Finding> found;
  if (gpu.ecc_uncorrected.value > 0) {
    found.push_back(about_gpu(
        kFail, fmt::format("uncorrected ECC errors since the driver was loaded: {}", gpu.ecc_uncorrected.value)));
  }
  judge_remapping(gpu, found);
  judge_nvlinks(inventory, found);
  if (inventory.others.value.count > 0)
    found.push_back(about_gpu(kWarn, "in use by " + describe(inventory.others.value)));
  if (gpu.ecc_enabled.known() && !gpu.ecc_enabled.value && classify(gpu).value == GpuClass::kDataCentre) {
    found.push_back(about_gpu(kWarn, "ECC is off"));
  }
  if (gpu.power_limit_watts.known() && gpu.power_limit_watts.value < 0.99 * gpu.default_power_limit_watts.value) {
    found.push_back(about_gpu(kWarn, fmt::format("its power limit is {:.0f} W, below the default of {:.0f} W",
                                                 gpu.power_limit_watts.value, gpu.default_power_limit_watts.value)));
  }
  return found;
}

// Desktops and external enclosures often wire fewer lanes than the card has. Servers do so only for the small
// cards that the slot powers, such as the T4 and the L4.
std::vector<Finding> judge_pcie(const Inventory& inventory, const Readings& readings, bool loaded) {
  const device::GpuFacts& gpu = inventory.gpu;
  std::vector<Finding> found;
  if (readings.best_pcie_width < static_cast<double>(gpu.pcie_max_width.value)) {
    constexpr double kSlotWatts = 75;
    const bool fits_slot = gpu.default_power_limit_watts.known() && gpu.default_power_limit_watts.value <= kSlotWatts &&
                           readings.best_pcie_width >= 8;
    const bool in_server = classify(gpu).value == GpuClass::kDataCentre && !inventory.external.value;
    found.push_back(
        about_gpu(in_server && !fits_slot ? kFail : kWarn,
                  fmt::format("its PCIe link is x{:.0f}, of x{}{}", readings.best_pcie_width, gpu.pcie_max_width.value,
                              inventory.external.value ? ": the card is external" : "")));
  }
  if (loaded && readings.best_pcie_generation < static_cast<double>(gpu.pcie_max_generation.value)) {
    found.push_back(about_gpu(kWarn, fmt::format("under load its PCIe link stayed at generation {:.0f}, of {}",
                                                 readings.best_pcie_generation, gpu.pcie_max_generation.value)));
  }
  return found;
}

std::vector<Finding> judge_sensors(const Inventory& start, const device::GpuFacts& now, const Readings& readings,
                                   const Limits& limits) {
  std::vector<Finding> found;
  if (readings.lost) found.push_back(about_gpu(kFail, "the driver has lost it"));
  if (readings.ecc_uncorrected > 0) {
    found.push_back(about_gpu(kFail, fmt::format("new uncorrected ECC errors: {:.0f}", readings.ecc_uncorrected)));
  }
  if (readings.ecc_corrected > static_cast<double>(limits.most_corrected)) {
    found.push_back(about_gpu(kWarn, fmt::format("new corrected ECC errors: {:.0f}", readings.ecc_corrected)));
  }
  if (!start.gpu.remap_pending.value && !start.gpu.remap_failed.value) judge_remapping(now, found);
  for (const int code : readings.xids) found.push_back(judge_xid(code));
  judge_throttling(readings, limits, found);
  const double hottest = limits.most_temperature_c > 0 ? limits.most_temperature_c
                                                       : static_cast<double>(start.gpu.slowdown_temperature_c.value);
  if (hottest > 0 && readings.max_temperature_c > hottest) {
    found.push_back(
        about_gpu(kWarn, fmt::format("it reached {:.0f} C, above {:.0f} C", readings.max_temperature_c, hottest)));
  }
  return found;
}

}  // namespace assay::health
