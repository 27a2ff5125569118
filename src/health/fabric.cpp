#include "health/fabric.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "base/text.hpp"

namespace assay::health {
namespace {

using Port = device::InfinibandPort;

/// [^][=]ADAPTER[:PORT[:RAIL[:PLANE]]],... where ^ excludes, and a name without = is a prefix.
bool is_selected(const Port& port, std::string_view setting) {
  const bool excludes = setting.starts_with('^');
  if (excludes) setting.remove_prefix(1);
  const bool exact = setting.starts_with('=');
  std::string list(setting.substr(exact ? 1 : 0));
  std::ranges::replace(list, ',', ' ');
  std::vector<std::string_view> entries;
  split_words(list, entries);
  const auto halves = [](std::string_view name) {
    const std::size_t colon = std::min(name.find(':'), name.size());
    const std::string_view rest = name.substr(std::min(colon + 1, name.size()));
    return std::pair(name.substr(0, colon), rest.substr(0, rest.find(':')));
  };
  const auto own = halves(port.name);
  return excludes != std::ranges::any_of(entries, [&](std::string_view entry) {
           const auto [adapter, number] = halves(entry);
           return (exact ? own.first == adapter : own.first.starts_with(adapter)) &&
                  (number.empty() || number == own.second);
         });
}

/// As opposed to a prefix such as "mlx5", or an exclusion, which also leave in the cards for storage.
bool names_adapters(const Ports& all, std::string_view setting) {
  if (setting.starts_with('^')) return false;
  const std::string exact = fmt::format("{}{}", setting.starts_with('=') ? "" : "=", setting);
  return std::ranges::any_of(all, [&](const Port& port) { return is_selected(port, exact); });
}

double fastest_active(const Ports& ports) {
  double gbits = 0;
  for (const Port& port : ports) gbits = std::max(gbits, port.is_active() ? port.rate_gbits : 0);
  return gbits;
}

bool has_been_up(const Port& port) { return port.is_active() || port.link_downed > 0; }

/// A card that replaces a broken one may have another part number. Unlike a card for storage, it fills a gap: the other
/// cards do not divide among the GPUs, and its PCIe switch has fewer of them than another.
void add_replacements(const Ports& candidates, int gpus, Ports& fabric) {
  const Port usual = fabric.front();
  const auto ports_on = [&](const Port& port) { return std::ranges::count(candidates, port.card, &Port::card); };
  const auto depth = [](const Port& port) { return std::ranges::count(port.pci_path, '/'); };
  const auto switch_of = [](const Port& port) {
    return std::filesystem::path(port.pci_path).parent_path().parent_path();
  };
  std::set<std::string> cards;
  std::map<std::filesystem::path, int> cards_below;
  int most_below = 0;
  for (const Port& port : fabric) {
    if (cards.insert(port.card).second) most_below = std::max(most_below, ++cards_below[switch_of(port)]);
  }
  for (const Port& port : candidates) {
    const bool is_alike = port.chip == usual.chip && port.link_layer == usual.link_layer &&
                          ports_on(port) == ports_on(usual) && depth(port) == depth(usual) && has_been_up(port) &&
                          (!port.is_active() || port.rate_gbits == fastest_active(fabric));
    const bool fills_gap = gpus % std::ssize(cards) != 0 && cards_below[switch_of(port)] < most_below;
    if (!is_alike || port.model == usual.model || !(fills_gap || cards.contains(port.card))) continue;
    if (cards.insert(port.card).second) ++cards_below[switch_of(port)];
    fabric.push_back(port);
  }
}

}  // namespace

Ports fabric_ports(const Ports& all, std::string_view nccl_ib_hca, int gpus) {
  constexpr double kLeastInfinibandGbits = 100;   // By design, in a cluster of GPUs.
  constexpr std::size_t kSpareEthernetCards = 2;  // Many servers have that many without a cable.
  std::map<std::string, Ports> kinds;
  const bool are_named = names_adapters(all, nccl_ib_hca);
  // A setting that was meant for other machines must not turn the rules off.
  const bool applies = nccl_ib_hca.starts_with('^') ||
                       std::ranges::any_of(all, [&](const Port& port) { return is_selected(port, nccl_ib_hca); });
  Ports candidates;
  for (const Port& port : all) {
    if (applies && port.link_layer != "EFA" && !is_selected(port, nccl_ib_hca)) continue;
    candidates.push_back(port);
    kinds[are_named ? "" : port.model + port.link_layer].push_back(port);
  }
  Ports fabric;
  std::pair<double, bool> best;
  for (const auto& [kind, ports] : kinds) {
    std::set<std::string> cards;
    for (const Port& port : ports) cards.insert(port.card);
    const bool is_ethernet = ports.front().link_layer == "Ethernet";
    double gbits = fastest_active(ports);
    if (gbits == 0 && is_ethernet && cards.size() <= kSpareEthernetCards && !are_named) continue;
    // A dead fabric tells no rate, and must not lose to the storage network.
    if (gbits == 0) gbits = std::max(fastest_active(all), 1.0);
    if (!is_ethernet && std::ranges::any_of(ports, has_been_up)) gbits = std::max(gbits, kLeastInfinibandGbits);
    const std::pair weight(gbits * static_cast<double>(cards.size()), !is_ethernet);
    if (weight > best) {
      best = weight;
      fabric = ports;
    }
  }
  if (!fabric.empty() && !are_named) add_replacements(candidates, gpus, fabric);
  return fabric;
}

std::string name_ports(const Ports& ports) {
  constexpr std::size_t kMostNames = 4;
  std::string text;
  for (std::size_t i = 0; i < std::min(ports.size(), kMostNames); ++i) text += (i > 0 ? ", " : "") + ports[i].name;
  return ports.size() > kMostNames ? fmt::format("{} and {} more", text, ports.size() - kMostNames) : text;
}

Ports nearest_ports(const Ports& fabric, const std::string& gpu_path) {
  const std::filesystem::path gpu = gpu_path;
  std::map<std::ptrdiff_t, Ports> by_shared_steps;
  for (const Port& port : fabric) {
    const std::filesystem::path path = port.pci_path;
    if (port.is_active())
      by_shared_steps[std::distance(gpu.begin(), std::ranges::mismatch(gpu, path).in1)].push_back(port);
  }
  if (by_shared_steps.empty()) return {};
  const Ports& nearest = by_shared_steps.rbegin()->second;
  return by_shared_steps.size() > 1 || nearest.size() == 1 ? nearest : Ports{};
}

}  // namespace assay::health
