#include "sweep/design.hpp"

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "kernels/api/error.hpp"

namespace assay::sweep {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// Beside slurm.conf, which a cluster without such a file on its nodes keeps under /run. Empty if there is none.
std::string slurm_topology_path() {
  if (variable("SLURM_JOB_ID").empty()) return {};
  std::error_code unreadable;
  std::filesystem::path path = variable("SLURM_CONF");
  if (path.empty())
    path = std::filesystem::exists("/etc/slurm/slurm.conf", unreadable) ? "/etc/slurm/" : "/run/slurm/conf/";
  path.replace_filename("topology.conf");
  return std::filesystem::exists(path, unreadable) ? path : "";
}

/// By node: its host name with and without the domain, and what Slurm calls it.
std::vector<std::vector<std::string>> node_names(cluster::World& world) {
  const std::vector<std::string> slurm_names = world.all_gather(variable("SLURMD_NODENAME"));
  std::vector<std::vector<std::string>> names;
  for (const cluster::RankInfo& rank : world.ranks()) {
    if (rank.node == std::ssize(names))
      names.push_back({rank.host, rank.host.substr(0, rank.host.find('.')), slurm_names[rank.rank]});
  }
  return names;
}

Topology read_topology(cluster::World& world, const std::string& path) {
  constexpr std::size_t kMostFileBytes = 16 << 20;
  const auto read = [&](const std::string& file) {
    std::string text;
    world.on_root([&] { text = read_text_file(file, kMostFileBytes, file + " is larger than 16 MiB"); });
    world.broadcast(text);
    return text;
  };
  return parse_topology(read, path, node_names(world));
}

}  // namespace

std::vector<double> parse_taper(const std::string& text) {
  std::vector<double> taper;
  std::istringstream items(text + ',');
  for (std::string item; std::getline(items, item, ',');) {
    const std::size_t colon = item.find(':');
    const double ratio = parse_real(trimmed(item.substr(0, colon))).value_or(0) /
                         (colon == std::string::npos ? 1 : parse_real(trimmed(item.substr(colon + 1))).value_or(0));
    if (!(ratio >= (taper.empty() ? 1 : taper.back()) && ratio <= 1000))
      throw InputError(excerpt(text) + " is not a ratio from 1 to 1000, or a rising list of them, such as 2:1 or 2,4");
    taper.push_back(ratio);
  }
  return taper;
}

NetworkDesign find_design(cluster::World& world, std::string topology_path, std::vector<double> taper) {
  std::vector<std::string> settings = {variable("ASSAY_TOPOLOGY"), variable("ASSAY_TAPER"),
                                       variable("NCCL_MNNVL_ENABLE"), slurm_topology_path()};
  world.broadcast_values(settings);
  if (topology_path.empty()) topology_path = settings[0];
  try {
    if (taper.empty() && !settings[1].empty()) taper = parse_taper(settings[1]);
  } catch (const InputError& error) {
    throw InputError(std::string("ASSAY_TAPER: ") + error.what());
  }
  NetworkDesign design{.taper = std::move(taper), .uses_cliques = settings[2] != "0"};
  const bool is_given = !topology_path.empty();
  if (!is_given) topology_path = settings[3];
  try {
    if (!topology_path.empty() && topology_path != "none") design.topology = read_topology(world, topology_path);
  } catch (const InputError& error) {
    if (is_given) throw;
    design.note = std::string("Slurm's topology is not used: ") + error.what();
  }
  return design;
}

}  // namespace assay::sweep
