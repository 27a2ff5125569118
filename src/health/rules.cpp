#include "health/rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <type_traits>

#include "device/specification.hpp"
#include "health/most_common.hpp"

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

std::string throttling_causes(const Readings& readings) {
  std::string causes;
  for (std::size_t i = 1; i < kClockEvents.size(); ++i) {
    if (readings.event_seconds[i] > 0) causes += fmt::format("{}{}", causes.empty() ? "" : ", ", kClockEvents[i].name);
  }
  return causes;
}

void judge_memory_temperature(const device::GpuFacts& gpu, const Readings& readings, std::vector<Finding>& found) {
  constexpr std::int64_t kUsualLimit = 95;
  const std::int64_t limit = gpu.memory_limit_c.value > 0 ? gpu.memory_limit_c.value : kUsualLimit;
  if (!(readings.max_memory_temperature_c > static_cast<double>(limit))) return;
  found.push_back(about_gpu(
      kWarn, fmt::format("its memory reached {:.0f} C, above {} C", readings.max_memory_temperature_c, limit)));
}

void judge_throttling(const Readings& readings, const Limits& limits, std::vector<Finding>& found) {
  constexpr double kBriefSeconds = 2;
  constexpr double kLongSeconds = 60;
  const double seconds = readings.throttled_seconds;
  const double fraction = seconds / readings.seconds;
  const bool matters = seconds >= kBriefSeconds && (fraction > limits.most_throttled / 5 || seconds >= kLongSeconds);
  if (!matters) return;
  found.push_back(about_gpu(fraction > limits.most_throttled ? kFail : kWarn,
                            fmt::format("throttled for {:.0f} s, {:.1f}% of the time ({})", seconds, 100 * fraction,
                                        throttling_causes(readings))));
}

/// 0 for a card with optional bridges, and for an unknown model.
int links_on_board(std::string_view name) {
  const device::Specification* model = device::find_specification(name);
  return model == nullptr ? 0 : model->nvlinks;
}

// Whatever the model, all links are wired if any leads to a switch or the GPU belongs to a fabric, and an SXM module
// has some. MIG turns the links off, and so may a virtual machine that is given only some of a board's GPUs.
void judge_nvlinks(const Inventory& inventory, std::vector<Finding>& found) {
  constexpr int kWholeBoard = 8;
  constexpr int kExportLinks = 8;  // The A800 and H800 have no more, and are also sold under other names.
  const device::GpuFacts& gpu = inventory.gpu;
  if (!gpu.nvlinks.known() || gpu.mig_enabled.value) return;
  const std::int64_t active = gpu.nvlinks_active.value;
  const bool on_switch = gpu.nvlinks_to_switch.value > 0;
  std::int64_t wired = links_on_board(gpu.model.value);
  const bool is_unknown = device::find_specification(gpu.model.value) == nullptr;
  const bool needs_all = (on_switch || (is_unknown && gpu.fabric_ready.known())) && active != kExportLinks;
  const bool needs_some = active == 0 && gpu.model.value.find("SXM") != std::string::npos;
  if (wired == 0 && (needs_all || needs_some)) wired = gpu.nvlinks.value;
  if (active > 0 && active < wired) {
    found.push_back(about_gpu(kFail, fmt::format("only {} of its {} NVLinks are active", active, wired)));
  } else if (active < wired && inventory.gpus_in_node() > 1) {
    const bool is_part = gpu.passed_through.value && inventory.gpus_in_node() < kWholeBoard;
    found.push_back(about_gpu(is_part ? kWarn : kFail, fmt::format("none of its {} NVLinks is active", wired)));
  } else if (on_switch && gpu.fabric_ready.known() && !gpu.fabric_ready.value) {
    found.push_back(about_gpu(kFail, "the fabric manager has not registered it with the NVSwitches"));
  }
}

/// `peers` are of one model.
void compare_gpus(const std::vector<const RankFacts*>& peers, std::vector<Finding>& found) {
  int most_links = 0;
  std::vector<std::string> versions;
  for (const RankFacts* each : peers) {
    most_links = std::max(most_links, each->nvlinks_active);
    if (!each->vbios.empty()) versions.push_back(each->vbios);
  }
  const std::string vbios = versions.empty() ? "" : most_common(versions);
  for (const RankFacts* each : peers) {
    const auto add = [&](Verdict verdict, std::string message) {
      found.push_back({verdict, Part::kGpu, {each->placement.rank}, std::move(message)});
    };
    if (each->nvlinks_active < most_links && !each->mig_enabled) {
      add(links_on_board(each->gpu_model) > 0 ? kFail : kWarn,
          fmt::format("{} NVLinks are active, where its peers have {}", each->nvlinks_active, most_links));
    }
    if (!each->vbios.empty() && each->vbios != vbios)
      add(kWarn, fmt::format("its VBIOS is {}, where its peers have {}", each->vbios, vbios));
  }
}

/// `peers` have one model of GPU. Nodes may differ in their number of ports once the user has said how many suffice.
void compare_ports(const std::vector<Node>& peers, const Limits& limits, std::vector<Finding>& found) {
  const auto usual = [&](auto RankFacts::* fact) {
    std::vector<std::remove_cvref_t<decltype(peers[0].first->*fact)>> values;
    values.reserve(peers.size());
    for (const Node& node : peers) values.push_back(node.first->*fact);
    return most_common(values);
  };
  const auto rate = limits.expected_ports < 0 ? &RankFacts::all_ports_gbits : &RankFacts::fastest_port_gbits;
  const double gbits = usual(rate);
  const bool peers_have_gpudirect = usual(&RankFacts::has_gpudirect);
  for (const Node& node : peers) {
    if (node.first->*rate < gbits) {
      found.push_back(
          node.finding(kFail, fmt::format("its {} {:g} Gb/s, and its peers' {:g}",
                                          limits.expected_ports < 0 ? "active ports carry" : "fastest port carries",
                                          node.first->*rate, gbits)));
    } else if (gbits > 0 && peers_have_gpudirect && node.first->lacks_gpudirect) {
      found.push_back(node.finding(kFail, "it has no GPUDirect RDMA, but its peers do"));
    }
  }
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

std::vector<Finding> compare_listed_gpus(const std::vector<RankFacts>& rank_facts, const Limits& limits) {
  if (limits.expected_gpus > 0) return {};
  const int most = std::ranges::max_element(rank_facts, {}, &RankFacts::gpus_listed)->gpus_listed;
  std::vector<Finding> found;
  for (const Node& node : nodes_of(rank_facts)) {
    if (const int own = node.first->gpus_listed; own > 0 && own < most)
      found.push_back(node.finding(kFail, fmt::format("it has {}, where its peers have {}", gpus_text(own), most)));
  }
  return found;
}

std::vector<Finding> judge_wiring(const std::vector<RankFacts>& rank_facts, const Limits& limits) {
  std::map<std::string, std::vector<const RankFacts*>> gpus;
  std::map<std::string, std::vector<Node>> nodes;
  for (const RankFacts& each : rank_facts) gpus[each.gpu_model].push_back(&each);
  for (const Node& node : nodes_of(rank_facts)) nodes[node.first->gpu_model].push_back(node);
  std::vector<Finding> found;
  for (const auto& [model, peers] : gpus) compare_gpus(peers, found);
  for (const auto& [model, peers] : nodes) {
    if (limits.expected_ports != 0) compare_ports(peers, limits, found);
  }
  return found;
}

Verdict judge_link_finding(const sweep::Finding& finding, const RankFacts& at_fault) {
  return finding.corrupts || finding.between_nodes || at_fault.on_nvswitch ? kFail : kWarn;
}

std::vector<Finding> judge_state(const Inventory& inventory, const Limits& limits) {
  const device::GpuFacts& gpu = inventory.gpu;
  std::vector<Finding> found;
  if (gpu.ecc_uncorrected.value > 0) {
    found.push_back(about_gpu(
        kFail, fmt::format("uncorrected ECC errors since the driver was loaded: {}", gpu.ecc_uncorrected.value)));
  }
  judge_remapping(gpu, found);
  if (const std::int64_t rows = gpu.remapped_uncorrected.value; rows > limits.most_remapped / 8) {
    found.push_back(about_gpu(rows > limits.most_remapped ? kFail : kWarn,
                              fmt::format("rows of its memory remapped after uncorrected errors: {}", rows)));
  }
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

std::vector<Finding> judge_present_throttling(const Readings& readings) {
  if (!(readings.throttled_seconds > 0)) return {};
  return {about_gpu(kWarn, fmt::format("it is being throttled ({})", throttling_causes(readings)))};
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
  for (const int code : readings.xids) {
    if (std::optional<Finding> finding = judge_xid(code)) found.push_back(*std::move(finding));
  }
  judge_throttling(readings, limits, found);
  judge_memory_temperature(start.gpu, readings, found);
  const double hottest = limits.most_temperature_c > 0 ? limits.most_temperature_c
                                                       : static_cast<double>(start.gpu.slowdown_temperature_c.value);
  if (hottest > 0 && readings.max_temperature_c > hottest) {
    found.push_back(
        about_gpu(kWarn, fmt::format("it reached {:.0f} C, above {:.0f} C", readings.max_temperature_c, hottest)));
  }
  return found;
}

}  // namespace assay::health
