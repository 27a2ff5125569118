#include "health/inventory.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <map>

#include "base/text.hpp"
#include "device/specification.hpp"

namespace assay::health {
namespace {

/// A100, L4, GH200: one or two capitals and a digit.
bool is_data_centre_name(std::string_view name) {
  if (name.starts_with("NVIDIA ")) name.remove_prefix(name.find(' ') + 1);
  const std::size_t digit = name.find_first_not_of("ABGHLV");
  return (digit == 1 || digit == 2) && std::isdigit(static_cast<unsigned char>(name[digit])) != 0;
}

void prefer_cuda(const device::Properties& cuda, device::GpuFacts& gpu) {
  gpu.model = {cuda.name, {}};
  gpu.uuid = {cuda.uuid, {}};
  gpu.pci_bus_id = {cuda.pci_bus_id, {}};
  gpu.compute_capability = {cuda.compute_capability, {}};
  gpu.memory_bytes = {cuda.total_bytes, {}};
  if (cuda.numa_node >= 0) gpu.numa_node = {cuda.numa_node, {}};
  if (!gpu.driver_version.known()) gpu.driver_version = {cuda.driver_version, {}};
}

/// Generation 3 carries 8 GT/s a lane, of which 128/130 are data, and each later one twice as much.
double pcie_gbs(std::int64_t generation, std::int64_t width) {
  if (generation < 1 || generation > 7) return 0;
  const double lane = generation < 3 ? 0.25 * static_cast<double>(generation) : (1 << (generation - 3)) * 128.0 / 130;
  return lane * static_cast<double>(width);
}

}  // namespace

bool is_on_grace(const device::GpuFacts& gpu) {
  const device::Specification* model = device::find_specification(gpu.model.value);
  return gpu.c2c.value || (model != nullptr && model->c2c_gbs > 0);
}

Known<GpuClass> classify(const device::GpuFacts& gpu) {
  constexpr std::array kProfessionalBrands = {1, 3, 12, 13};  // Quadro, NVS, Quadro RTX, NVIDIA RTX.
  const auto says = [&](const char* word) { return gpu.model.value.find(word) != std::string::npos; };
  if (says("GeForce") || says("TITAN")) return {GpuClass::kConsumer, {}};
  if (says("Tesla") || says("Server Edition") || gpu.brand.value == 2 || is_data_centre_name(gpu.model.value)) {
    return {GpuClass::kDataCentre, {}};
  }
  if (says("Quadro") || says("RTX") || std::ranges::count(kProfessionalBrands, gpu.brand.value) > 0) {
    return {GpuClass::kProfessional, {}};
  }
  return Known<GpuClass>::unknown("neither its brand nor its name tells");
}

double largest_model_parameters(std::int64_t memory_bytes, const Precision& precision) {
  return 0.8 * static_cast<double>(memory_bytes) / precision.bytes;
}

// In a container the driver gives the host's process numbers, so the job's own are known only by their count.
Known<OtherProcesses> find_others(const Known<std::vector<device::GpuProcess>>& listed,
                                  const std::vector<int>& own_pids, int own_on_card) {
  if (!listed.known()) return {{}, listed.why_not};
  if (listed.value.empty() && own_on_card > 0) return {{}, "the driver does not even list this process"};
  OtherProcesses others{.candidates = listed.value};
  const auto recognised = static_cast<std::int64_t>(std::erase_if(
      others.candidates, [&](const device::GpuProcess& each) { return std::ranges::count(own_pids, each.pid) > 0; }));
  const std::int64_t own_unrecognised = std::max<std::int64_t>(own_on_card - recognised, 0);
  others.count = std::max<std::int64_t>(std::ssize(others.candidates) - own_unrecognised, 0);
  if (others.count == 0) others.candidates.clear();
  return {others, {}};
}

std::string describe(const OtherProcesses& others) {
  constexpr std::int64_t kMostShown = 4;
  if (others.count == 0) return "none";
  std::string text = fmt::format("{} other process{}{}", others.count, others.count > 1 ? "es" : "",
                                 others.count < std::ssize(others.candidates) ? ", among" : ":");
  for (std::int64_t i = 0; i < std::min(std::ssize(others.candidates), kMostShown); ++i) {
    const device::GpuProcess& process = others.candidates[i];
    const std::string name = process.name.substr(process.name.rfind('/') + 1);
    text += fmt::format("{} pid {} ({}{} MiB)", i > 0 ? "," : "", process.pid, name.empty() ? "" : excerpt(name) + ", ",
                        process.bytes >> 20);
  }
  return text;
}

Inventory take_node_inventory() {
  Inventory inventory;
  inventory.topology = device::read_topology();
  inventory.infiniband = device::read_infiniband();
  inventory.gpus_on_bus = device::count_gpus_on_bus();
  const char* chosen_ports = std::getenv("NCCL_IB_HCA");
  inventory.fabric =
      fabric_ports(inventory.infiniband.value, chosen_ports == nullptr ? "" : chosen_ports, inventory.gpus_in_node());
  inventory.gpudirect = device::read_gpudirect();
  inventory.fabric_manager_runs = device::fabric_manager_runs();
  inventory.kernel_log = device::read_kernel_log();
  return inventory;
}

void locate_gpu(Inventory& inventory, const device::Telemetry& telemetry) {
  const std::string& address = inventory.gpu.pci_bus_id.value;
  inventory.external = device::is_external(address);
  inventory.pci = device::read_pci_setup(address);
  inventory.nearest_ports = name_ports(nearest_ports(inventory.fabric, device::read_pci_place(address).path));
  inventory.nvlink_clique = telemetry.nvlink_clique();
  inventory.counters = telemetry.link_errors();
}

Inventory take_inventory(cluster::World& world, const device::Telemetry& telemetry) {
  const cluster::RankInfo& own = world.ranks()[world.rank()];
  const bool on_gpu = own.device.backend == device::Backend::kCuda;
  Inventory inventory = take_node_inventory();
  const std::vector<int> pids = world.all_gather_value(getpid());
  for (const cluster::RankInfo& rank : world.ranks()) {
    if (rank.node != own.node) continue;
    inventory.own_pids.push_back(pids[rank.rank]);
    inventory.own_on_card += on_gpu && rank.device.pci_bus_id == own.device.pci_bus_id ? 1 : 0;
  }
  inventory.has_gpu = on_gpu || telemetry.why_unavailable().empty();
  inventory.gpu = telemetry.facts();
  if (on_gpu) prefer_cuda(own.device, inventory.gpu);
  locate_gpu(inventory, telemetry);
  inventory.others = find_others(inventory.gpu.processes, inventory.own_pids, inventory.own_on_card);
  const std::vector<std::string> addresses = world.all_gather(inventory.gpu.pci_bus_id.value);
  for (const cluster::RankInfo& rank : world.ranks()) {
    if (rank.node == own.node) inventory.gpus_inspected.push_back(addresses[rank.rank]);
  }
  return inventory;
}

std::vector<int> ranks_of_node(const std::vector<RankFacts>& rank_facts, int rank) {
  std::vector<int> ranks;
  for (const RankFacts& each : rank_facts) {
    if (each.placement.node == rank_facts[rank].placement.node) ranks.push_back(each.placement.rank);
  }
  return ranks;
}

RankFacts facts_to_compare(const Inventory& own, bool speaks_for_node) {
  RankFacts facts;
  facts.gpus_listed = static_cast<int>(own.topology.value.pci_bus_ids.size());
  facts.gpus_on_bus = own.gpus_on_bus;
  facts.gpu_model = own.gpu.model.value;
  if (classify(own.gpu).value == GpuClass::kDataCentre) facts.vbios = own.gpu.vbios.value;
  facts.mig_enabled = own.gpu.mig_enabled.value;
  if (!own.external.value && !is_on_grace(own.gpu))
    facts.pcie_gbs = pcie_gbs(own.gpu.pcie_max_generation.value, own.gpu.pcie_width.value);
  facts.nvlinks_active = static_cast<int>(own.gpu.nvlinks_active.value);
  facts.on_nvswitch = own.gpu.nvlinks_to_switch.value > 0;
  for (const device::InfinibandPort& port : own.fabric) {
    if (!port.is_active()) continue;
    facts.fastest_port_gbits = std::max(facts.fastest_port_gbits, port.rate_gbits);
    facts.all_ports_gbits += port.rate_gbits;
  }
  facts.nearest_ports = own.nearest_ports;
  facts.lacks_gpudirect = own.gpudirect.value == "none";
  facts.has_gpudirect = own.gpudirect.known() && !facts.lacks_gpudirect;
  facts.serial = own.gpu.serial.value;
  facts.part_number = own.gpu.part_number.value;
  facts.slot = own.pci.slot;
  if (own.gpu.module_id.known() && facts.on_nvswitch) facts.slot = fmt::format("SXM{}", own.gpu.module_id.value);
  facts.gpu_settings = gpu_settings(own.gpu);
  facts.counters = own.counters;
  if (!speaks_for_node) return facts;
  facts.node_settings = node_settings(own);
  for (const device::InfinibandPort& port : own.fabric) facts.port_counters.emplace_back(port.name, port.counters);
  return facts;
}

std::vector<RankFacts> gather_rank_facts(cluster::World& world, const Inventory& own) {
  const cluster::RankInfo& placement = world.ranks()[world.rank()];
  const bool on_gpu = placement.device.backend == device::Backend::kCuda;
  RankFacts facts = facts_to_compare(own, placement.local_rank == 0);
  facts.timed = on_gpu && cluster::ranks_sharing_device(world.ranks(), placement) == 1;
  facts.device_error = world.device_error();
  std::vector<RankFacts> rank_facts = world.all_gather_value(facts);
  std::map<int, int> in_node;
  for (const cluster::RankInfo& rank : world.ranks()) ++in_node[rank.node];
  for (const cluster::RankInfo& rank : world.ranks()) {
    RankFacts& each = rank_facts[rank.rank];
    each.placement = rank;
    each.ranks_in_node = in_node[rank.node];
    each.nodes = static_cast<int>(in_node.size());
  }
  return rank_facts;
}

}  // namespace assay::health
