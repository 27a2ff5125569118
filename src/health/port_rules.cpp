// The rules about a node's network ports.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "health/most_common.hpp"
#include "health/rules.hpp"

namespace assay::health {
namespace {

using device::InfinibandPort;

/// SDR, at which an InfiniBand link stays if it cannot train for more.
constexpr double kFallbackGbits = 10;

/// InfiniBand's counters stop at these values.
constexpr auto kCounterLimits = std::to_array<std::pair<const char*, int>>({{"port_rcv_errors", 65535},
                                                                            {"link_error_recovery", 255},
                                                                            {"local_link_integrity_errors", 15},
                                                                            {"excessive_buffer_overrun_errors", 15}});

Finding about_ports(Verdict verdict, std::string message) { return {verdict, Part::kNode, {}, std::move(message)}; }

template <typename Matches>
Ports ports_where(const Ports& ports, Matches matches) {
  Ports found;
  std::ranges::copy_if(ports, std::back_inserter(found), matches);
  return found;
}

struct MissingPorts {
  Ports down;
  int cables = 0;  ///< That would make up for them.
};

/// The ports that are down on cards with fewer active ports than is usual. Many sites cable one port of two.
MissingPorts missing_ports(const Ports& fabric) {
  std::map<std::string, int> active_on;
  for (const InfinibandPort& port : fabric) active_on[port.card] += port.is_active() ? 1 : 0;
  std::vector<int> counts;
  counts.reserve(active_on.size());
  for (const auto& [card, count] : active_on) counts.push_back(count);
  const int usual = std::max(most_common(counts), 1);
  MissingPorts missing{
      ports_where(fabric, [&](const auto& port) { return port.state == "DOWN" && active_on[port.card] < usual; })};
  for (const int count : counts) missing.cables += std::max(usual - count, 0);
  return missing;
}

// A port without a cable looks like one with a broken cable. It is taken to be spare only if it has never been up, and
// either every GPU has a port without it or half of the ports are like it.
void judge_unusable(const Ports& fabric, const Ports& good, int gpus, std::vector<Finding>& found) {
  const bool enough = std::ssize(good) >= std::max(gpus, 1);
  const MissingPorts missing = missing_ports(fabric);
  for (const InfinibandPort& port : missing.down) {
    const bool may_be_spare = port.link_downed == 0 && (enough || missing.cables == std::ssize(good));
    found.push_back(about_ports(may_be_spare ? Verdict::kWarn : Verdict::kFail, "port " + port.name + " is down"));
  }
  for (const InfinibandPort& port : fabric) {
    if (port.state == "INIT" || port.state == "ARMED") {
      found.push_back(about_ports(
          Verdict::kFail, fmt::format("port {} has a link, but no subnet manager has made it active", port.name)));
    } else if (port.is_active() && port.rate_gbits < good.front().rate_gbits) {
      found.push_back(about_ports(enough ? Verdict::kWarn : Verdict::kFail,
                                  fmt::format("port {} runs at {:g} Gb/s, and the others at {:g}", port.name,
                                              port.rate_gbits, good.front().rate_gbits)));
    }
  }
}

/// The counters run since the adapter started, and a switch that restarts adds a few.
void judge_quality(const InfinibandPort& port, std::vector<Finding>& found) {
  constexpr std::int64_t kManyDowns = 20;
  constexpr std::int64_t kManySymbolErrors = 10'000;
  constexpr std::int64_t kMostLanes = 32;  // Virtual machines give 0 or 255.
  if (port.link_downed >= kManyDowns || port.symbol_errors >= kManySymbolErrors) {
    found.push_back(
        about_ports(Verdict::kWarn, fmt::format("port {} has lost its link {} times and had {} symbol errors",
                                                port.name, port.link_downed, port.symbol_errors)));
  }
  for (const auto& [name, most] : kCounterLimits) {
    if (device::count_of(port.counters, name) != most) continue;
    found.push_back(about_ports(
        Verdict::kWarn,
        fmt::format("{} of port {} has reached its limit of {}, and hides new errors", name, port.name, most)));
  }
  if (port.pcie_width > 0 && port.pcie_width < port.pcie_max_width && port.pcie_max_width <= kMostLanes) {
    found.push_back(about_ports(Verdict::kWarn, fmt::format("the PCIe link of port {} is x{}, of x{}", port.name,
                                                            port.pcie_width, port.pcie_max_width)));
  }
}

/// The active ports that run at the usual rate or above, slowest first.
Ports at_full_rate(const Ports& fabric) {
  Ports active = ports_where(fabric, &InfinibandPort::is_active);
  if (active.empty()) return {};
  std::vector<double> rates;
  for (const InfinibandPort& port : active) rates.push_back(port.rate_gbits);
  std::erase_if(active, [usual = most_common(rates)](const auto& port) { return port.rate_gbits < usual; });
  std::ranges::sort(active, {}, [](const auto& port) { return std::tie(port.rate_gbits, port.name); });
  return active;
}

}  // namespace

std::vector<Finding> judge_ports(const Inventory& inventory, const Limits& limits) {
  const Ports& fabric = inventory.fabric;
  if (limits.expected_ports == 0) return {};
  std::vector<Finding> found;
  const Ports good = at_full_rate(fabric);
  if (std::ssize(good) < limits.expected_ports) {
    const Ports bad = ports_where(
        fabric, [&](const auto& port) { return !port.is_active() || port.rate_gbits < good[0].rate_gbits; });
    found.push_back(
        about_ports(Verdict::kFail,
                    fmt::format("--expect-ports is {}, but it has {} active at full rate{}{}", limits.expected_ports,
                                good.size(), bad.empty() ? "" : "; down or slow: ", name_ports(bad))));
  } else if (good.empty() && !fabric.empty()) {
    found.push_back(
        about_ports(Verdict::kFail, fmt::format("no {} port is active ({}); if none is cabled, give --expect-ports 0",
                                                fabric.front().link_layer, name_ports(fabric))));
  } else if (limits.expected_ports < 0 && !fabric.empty()) {
    judge_unusable(fabric, good, inventory.gpus_in_node(), found);
  }
  if (!good.empty() && good.front().rate_gbits < good.back().rate_gbits) {
    const Ports slow = ports_where(good, [&](const auto& port) { return port.rate_gbits == good.front().rate_gbits; });
    found.push_back(about_ports(Verdict::kWarn,
                                fmt::format("most ports run at {:g} Gb/s ({}), but {} at {:g}", good.front().rate_gbits,
                                            name_ports(slow), good.back().name, good.back().rate_gbits)));
  } else if (!good.empty() && good.back().link_layer == "InfiniBand" && good.back().rate_gbits <= kFallbackGbits) {
    found.push_back(about_ports(
        Verdict::kWarn, fmt::format("its ports run at only {:g} Gb/s ({})", good.back().rate_gbits, name_ports(good))));
  }
  for (const InfinibandPort& port : good) judge_quality(port, found);
  if (!good.empty() && inventory.gpudirect.value == "none" && classify(inventory.gpu).value == GpuClass::kDataCentre) {
    found.push_back(about_ports(Verdict::kWarn,
                                "it has no GPUDirect RDMA, so network data passes through host memory; load "
                                "nvidia-peermem or use the open kernel modules"));
  }
  return found;
}

std::vector<Finding> judge_port_changes(const Ports& start, const Ports& now) {
  std::vector<Finding> found;
  for (const InfinibandPort& before : ports_where(start, &InfinibandPort::is_active)) {
    const auto after = std::ranges::find(now, before.name, &InfinibandPort::name);
    if (after == now.end() || !after->is_active() || after->link_downed > before.link_downed ||
        device::growth_of(before.counters, after->counters, "carrier_down_count") > 0) {
      found.push_back(about_ports(Verdict::kFail, "port " + before.name + " lost its link during the run"));
    } else if (after->symbol_errors > before.symbol_errors) {
      found.push_back(about_ports(Verdict::kWarn, fmt::format("new symbol errors on port {}: {}", before.name,
                                                              after->symbol_errors - before.symbol_errors)));
    } else {
      for (const auto& [name, count] : before.counters) {
        if (const std::int64_t added = device::growth_of(before.counters, after->counters, name); added > 0)
          found.push_back(
              about_ports(Verdict::kWarn, fmt::format("{} of port {} grew by {}", name, before.name, added)));
      }
    }
  }
  return found;
}

}  // namespace assay::health
