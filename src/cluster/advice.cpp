#include "cluster/advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

namespace assay::cluster {
namespace {

using Ranks = std::vector<RankInfo>;

bool on_gpu(const RankInfo& rank) { return rank.device.backend == device::Backend::kCuda; }

/// "ranks 0-7 on n1, n2", with at most four hosts; empty if no rank matches.
std::string name_ranks(const Ranks& ranks, const std::function<bool(const RankInfo&)>& matches) {
  constexpr std::size_t kHostsShown = 4;
  std::vector<int> numbers;
  std::set<std::string> seen;
  std::string hosts;
  for (const RankInfo& rank : ranks) {
    if (!matches(rank)) continue;
    numbers.push_back(rank.rank);
    if (seen.insert(rank.host).second && seen.size() <= kHostsShown) hosts += (hosts.empty() ? "" : ", ") + rank.host;
  }
  if (numbers.empty()) return {};
  if (seen.size() > kHostsShown) hosts += fmt::format(" and {} more", seen.size() - kHostsShown);
  return fmt::format("rank{} {} on {}", numbers.size() > 1 ? "s" : "", format_ranges(numbers), hosts);
}

/// Empty if all ranks agree on the value.
std::string name_variants(const Ranks& ranks, const std::function<std::string(const RankInfo&)>& value_of) {
  std::set<std::string> values;
  for (const RankInfo& rank : ranks) values.insert(value_of(rank));
  if (values.size() < 2) return {};
  std::string text;
  for (const std::string& value : values) {
    text += fmt::format("{}{} for {}", text.empty() ? "" : "; ", value,
                        name_ranks(ranks, [&](const RankInfo& rank) { return value_of(rank) == value; }));
  }
  return text;
}

}  // namespace

std::vector<std::string> launch_advice(const Ranks& ranks) {
  std::map<int, std::set<std::string>> cards_of_node;
  for (const RankInfo& rank : ranks) cards_of_node[rank.node].insert(rank.device.pci_bus_id);
  std::vector<std::string> advice;
  const auto add = [&](const char* problem, const std::string& where, const char* consequence) {
    if (!where.empty()) advice.push_back(fmt::format("{} ({}): {}", problem, where, consequence));
  };
  add("several ranks share a GPU",
      name_ranks(ranks, [&](const RankInfo& r) { return on_gpu(r) && ranks_sharing_device(ranks, r) > 1; }),
      "results are valid, but timings are meaningless");
  add("each rank sees only its own GPU",
      name_ranks(ranks, [&](const RankInfo& r) { return r.visible_gpus == 1 && cards_of_node[r.node].size() > 1; }),
      "NCCL may then be unable to use NVLink. Use --gpus-per-node in place of --gpus-per-task or --gpu-bind, and "
      "do not set CUDA_VISIBLE_DEVICES per rank");
  // A core with two hardware threads shows as two.
  add("bound to one core",
      name_ranks(ranks,
                 [](const RankInfo& r) {
                   const auto cores = std::ssize(r.cores);
                   return on_gpu(r) && cores <= r.threads_per_core && cores < r.host_cores;
                 }),
      "NCCL's proxy thread competes with the rank for it. Use `mpirun --bind-to none` or `srun --cpus-per-task`");
  add("running on MIG slices",
      name_ranks(ranks, [](const RankInfo& r) { return r.device.name.find("MIG") != std::string::npos; }),
      "a slice has a part of the card's speed and no NVLink, so do not compare it with whole GPUs");
  add("mixed driver versions", name_variants(ranks, [](const RankInfo& r) { return r.device.driver_version; }),
      "nodes may differ in speed; install one version");
  add("mixed NCCL versions", name_variants(ranks, [](const RankInfo& r) { return r.nccl_version; }),
      "collectives may fail or hang; check LD_LIBRARY_PATH on these hosts");
  add("mixed GPU models", name_variants(ranks, [](const RankInfo& r) { return on_gpu(r) ? r.device.name : ""; }),
      "the slowest sets the pace of the LU and of the collectives");
  return advice;
}

}  // namespace assay::cluster
