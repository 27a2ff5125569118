// assay info: the placement of the ranks, and the inventory.
#include <fmt/core.h>

#include <algorithm>

#include "cli/columns.hpp"
#include "cli/command.hpp"
#include "cli/info/inventory.hpp"

namespace assay::cli {
namespace {

Row describe_rank(const cluster::RankInfo& rank) {
  const device::Properties& device = rank.device;
  Row row = {std::to_string(rank.rank),    rank.host,   cluster::format_ranges(rank.cores),
             std::to_string(rank.threads), device.name, report::format_bytes(device.total_bytes)};
  if (device.backend == device::Backend::kCuda) {
    row.insert(row.end(), {std::to_string(device.ordinal), device.pci_bus_id,
                           device.numa_node < 0 ? "-" : std::to_string(device.numa_node),
                           device.peers.empty() ? "-" : cluster::format_ranges(device.peers), device.uuid});
  }
  return row;
}

class InfoCommand final : public Command {
 public:
  void declare(Options& /*options*/) override {}

  report::Status run(Context& context) override {
    const auto& ranks = context.world.ranks();
    const cluster::RankInfo& first = ranks.front();
    const int nodes = 1 + std::ranges::max(ranks, {}, &cluster::RankInfo::node).node;
    std::string title = fmt::format("assay {}: {} rank{} on {} node{}, {} backend", report::version(), ranks.size(),
                                    ranks.size() > 1 ? "s" : "", nodes, nodes > 1 ? "s" : "",
                                    device::backend_name(first.device.backend));
    std::vector<Row> rows = {{"Rank", "Host", "Cores", "Threads", "Device", "Memory"}};
    if (first.device.backend == device::Backend::kCuda) {
      title += fmt::format(", driver {}, NCCL {}", first.device.driver_version, first.nccl_version);
      rows[0].insert(rows[0].end(), {"GPU", "PCI", "NUMA", "Peers", "UUID"});
    }
    for (const cluster::RankInfo& rank : ranks) rows.push_back(describe_rank(rank));
    context.console.print(title + '\n' + align_columns(rows));
    report_inventory(context);
    return report::Status::kPassed;
  }
};

}  // namespace

std::unique_ptr<Command> make_info_command() { return std::make_unique<InfoCommand>(); }

}  // namespace assay::cli
