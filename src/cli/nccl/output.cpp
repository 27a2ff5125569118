#include "cli/nccl/output.hpp"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>
#include <set>

#include "sweep/statistics.hpp"

namespace assay::cli {
namespace {

using cluster::RankInfo;
using report::Json;

std::string time_field(double seconds) {
  const double microseconds = 1e6 * seconds;
  return fmt::format("  {:7.{}f}", microseconds, (microseconds < 100 ? 1 : 0) + (microseconds < 10000 ? 1 : 0));
}

std::string half_row(const sweep::Measurement& half, const TableOptions& options) {
  std::string usual =
      fmt::format("{}  {:6.2f}  {:6.2f}  {:>6}", time_field(options.cpu_time ? half.queueing_seconds : half.seconds),
                  half.algbw(), half.busbw(), half.wrong ? std::to_string(*half.wrong) : "N/A");
  if (!options.iterations) return usual;
  return fmt::format("{}{}{}{}  {:7.2f}", usual, time_field(half.min_seconds), time_field(half.max_seconds),
                     time_field(half.p99_seconds), 100 * half.variation);
}

std::string column_heads(const TableOptions& options) {
  const std::string names = fmt::format("  {:>7}   algbw   busbw  #wrong{}", options.cpu_time ? "cputime" : "time",
                                        options.iterations ? "    i_min    i_max    i_p99    i_cv%" : "");
  const std::string units = fmt::format("     (us)  (GB/s)  (GB/s)        {}",
                                        options.iterations ? "     (us)     (us)     (us)      (%)" : "");
  return fmt::format(
      "#\n#{0:53}{1:^{3}}{2:^{3}}\n"
      "#       size         count      type   redop    root{4}{4}{6}\n"
      "#        (B)    (elements)                          {5}{5}\n",
      "", "out-of-place", "in-place", names.size(), names, units, options.timestamps ? "            timestamp" : "");
}

Json to_json(const sweep::Measurement& half) {
  const sweep::Operation& operation = half.operation;
  std::vector<double> rank_time_us = half.rank_seconds;
  for (double& time : rank_time_us) time *= 1e6;
  return {{"collective", name_of(operation.collective)},
          {"bytes", operation.bytes()},
          {"count", operation.count},
          {"type", sweep::name_of(operation.type)},
          {"op", operation.op_name()},
          {"root", operation.shown_root()},
          {"group_size", operation.ranks},
          {"in_place", operation.in_place},
          {"time_us", 1e6 * half.seconds},
          {"algbw", half.algbw()},
          {"busbw", half.busbw()},
          {"wrong", half.wrong ? Json(*half.wrong) : Json()},
          {"wrong_ranks", half.wrong_ranks},
          {"p50_us", 1e6 * half.p50_seconds},
          {"p99_us", 1e6 * half.p99_seconds},
          {"max_us", 1e6 * half.max_seconds},
          {"rank_time_us", rank_time_us}};
}

std::string spread(const std::vector<sweep::Link>& links, sweep::Medium medium, const char* where) {
  std::vector<double> bandwidths;
  for (const sweep::Link& link : links) {
    if (link.medium == medium) bandwidths.push_back(link.bandwidth);
  }
  if (bandwidths.empty()) return {};
  return fmt::format("{} pair{} {}: least {:.2f}, median {:.2f}, greatest {:.2f} GB/s\n", bandwidths.size(),
                     bandwidths.size() > 1 ? "s" : "", where, std::ranges::min(bandwidths),
                     sweep::percentile(bandwidths, 0.5), std::ranges::max(bandwidths));
}

/// What is known of the network, and how to tell more where that may matter.
std::string design_note(const sweep::NetworkDesign& design, const std::vector<sweep::Finding>& findings) {
  const std::set<int> leaves(design.topology.leaves.begin(), design.topology.leaves.end());
  std::string text = leaves.empty() ? "" : fmt::format("Leaves in the topology: {}\n", leaves.size());
  if (!design.note.empty()) text += design.note + '\n';
  const bool may_be_designed = design.taper.empty() && std::ranges::any_of(findings, [](const sweep::Finding& finding) {
                                 using enum sweep::Finding::Part;
                                 return !finding.corrupts && (finding.part == kSwitch || finding.part == kPartition);
                               });
  if (!may_be_designed) return text;
  return text +
         fmt::format("If the network is tapered by design, give --taper{}\n", leaves.empty() ? " and --topology" : "");
}

std::string matrix(const std::vector<sweep::Link>& links, std::size_t ranks) {
  std::vector cells(ranks, std::vector<std::string>(ranks, "- "));
  for (const sweep::Link& link : links) {
    const auto [a, b] = link.pair;
    cells[a][b] = cells[b][a] = fmt::format("{:.2f}{}", link.bandwidth, link.is_slow() || link.wrong > 0 ? '*' : ' ');
  }
  std::string text = "rank";
  for (std::size_t column = 0; column < ranks; ++column) text += fmt::format("{:7} ", column);
  for (std::size_t row = 0; row < ranks; ++row) {
    text += fmt::format("\n{:4}", row);
    for (const std::string& cell : cells[row]) text += fmt::format("{:>8}", cell);
  }
  return text + '\n';
}

}  // namespace

std::string table_head(sweep::Collective collective, const NcclOptions& options, const std::vector<RankInfo>& ranks,
                       const std::vector<int>& process_ids) {
  const sweep::LoopOptions& loop = options.sweep.loop;
  const bool multiplies = options.step_factor > 1;
  std::string text = fmt::format(
      "# Collective test starting: {}_perf\n"
      "# nThread {} nGpus {} minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} agg iters: {} validation: "
      "{} "
      "graph: {}\n#\n# Using devices\n",
      name_of(collective), options.threads, options.gpus_per_thread, options.sweep.sizes.front(),
      options.sweep.sizes.back(), multiplies ? options.step_factor : options.step_bytes,
      multiplies ? "factor" : "bytes", loop.warmups, loop.iterations, loop.aggregated, loop.checks,
      loop.graph_launches);
  for (const RankInfo& rank : ranks) {
    const std::string& bus = rank.device.pci_bus_id;
    text += fmt::format("#  Rank {:2} Group {:2} Pid {:6} on {:>10} device {:2} [{}] {}\n", rank.rank,
                        options.sweep.colors[rank.rank], process_ids[rank.rank / options.gpus_per_process()], rank.host,
                        std::max(rank.device.ordinal, 0), bus.empty() ? "cpu" : bus.substr(0, bus.rfind('.')),
                        rank.device.name);
  }
  return text + column_heads(options.report);
}

std::string table_row(const sweep::Row& row, const TableOptions& options) {
  const sweep::Operation& operation = row.out_of_place.operation;
  std::tm now{};
  const std::time_t seconds = std::time(nullptr);
  localtime_r(&seconds, &now);
  return fmt::format(" {:11}  {:12}  {:>8}  {:>6}  {:6}{}{}{}\n", operation.bytes(), operation.count,
                     sweep::name_of(operation.type), operation.op_name(), operation.shown_root(),
                     half_row(row.out_of_place, options), half_row(row.in_place, options),
                     options.timestamps ? fmt::format("  {:%Y-%m-%d %H:%M:%S}", now) : "");
}

std::string memory_report(std::int64_t start_bytes, std::int64_t buffer_bytes, std::int64_t connection_bytes) {
  const auto taken = [](std::int64_t bytes) { return report::format_bytes(std::max<std::int64_t>(bytes, 0)); };
  return fmt::format("# Memory taken on a device: {} by the start, {} by the buffers, {} by the collectives\n",
                     taken(start_bytes), taken(buffer_bytes), taken(connection_bytes));
}

std::string table_foot(sweep::Collective collective, std::int64_t wrong, double mean_busbw, const char* verdict) {
  return fmt::format(
      "# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:.{}f} {}\n#\n# Collective test concluded: {}_perf\n",
      wrong, wrong == 0 ? "OK" : "FAILED", mean_busbw, mean_busbw < 1 ? 6 : 3, verdict, name_of(collective));
}

void record_row(report::Result& result, const sweep::Row& row) {
  result.append("nccl", to_json(row.out_of_place));
  result.append("nccl", to_json(row.in_place));
}

std::string pair_report(const sweep::PairResult& pairs, const NcclOptions& options,
                        const std::vector<RankInfo>& ranks) {
  constexpr std::size_t kMostColumns = 16;
  std::string text =
      fmt::format("GB/s each way between pairs of ranks that exchange {}\n", report::format_bytes(options.pair.bytes));
  if (ranks.size() <= kMostColumns) text += matrix(pairs.links, ranks.size());
  text += spread(pairs.links, sweep::Medium::kNode, "inside nodes") +
          spread(pairs.links, sweep::Medium::kRack, "over NVLink between nodes") +
          spread(pairs.links, sweep::Medium::kNetwork, "between nodes") +
          design_note(options.pair.blame.design, pairs.findings);
  for (const sweep::Finding& finding : pairs.findings) text += "FAILED: " + describe(finding, ranks) + '\n';
  if (!pairs.findings.empty()) return text;
  const sweep::BlameOptions& blame = options.pair.blame;
  const auto has_floor = [&](const sweep::Link& link) {
    return (link.medium != sweep::Medium::kNetwork && blame.floor_in_node > 0) ||
           (link.medium != sweep::Medium::kNode && blame.floor_between_nodes > 0);
  };
  if (std::ranges::any_of(pairs.links, has_floor))
    return text + "PASSED: no pair is slower than its peers or the floor\n";
  if (blame.floor_in_node > 0 || blame.floor_between_nodes > 0)
    text += "The given floor applies to none of these pairs\n";
  return text +
         (pairs.links.size() > 1 ? "PASSED: no pair is slower than its peers" : "PASSED: but one pair has no peers") +
         "; to catch a machine that is slow throughout, give --floor-in-node and --floor-between-nodes\n";
}

void record_pairs(report::Result& result, const std::vector<sweep::Link>& links,
                  const std::vector<sweep::Finding>& findings, const NcclOptions& options,
                  const std::vector<RankInfo>& ranks) {
  const auto column = [&](auto value_of) {
    Json values = Json::array();
    for (const sweep::Link& link : links) values.push_back(value_of(link));
    return values;
  };
  const bool checked = options.pair.loop.checks > 0;
  Json entries = {
      {"a", column([](const sweep::Link& link) { return link.pair.a; })},
      {"b", column([](const sweep::Link& link) { return link.pair.b; })},
      {"bandwidth", column([](const sweep::Link& link) { return link.bandwidth; })},
      {"typical", column([](const sweep::Link& link) { return link.typical > 0 ? Json(link.typical) : Json(); })},
      {"least", column([](const sweep::Link& link) { return link.least > 0 ? Json(link.least) : Json(); })},
      {"measurements", column([](const sweep::Link& link) { return link.measurements; })},
      {"wrong", column([&](const sweep::Link& link) { return checked ? Json(link.wrong) : Json(); })}};
  Json blamed = Json::array();
  for (const sweep::Finding& finding : findings) {
    blamed.push_back({{"part", name_of(finding.part)},
                      {"fault", finding.corrupts ? "wrong_data" : "slow"},
                      {"between_nodes", finding.between_nodes},
                      {"name", finding.name},
                      {"ranks", finding.ranks},
                      {"bandwidth", finding.bandwidth},
                      {"expected", finding.expected},
                      {"message", describe(finding, ranks)}});
  }
  result.set("nccl_pairs", {{"bytes", options.pair.bytes},
                            {"iterations", options.pair.loop.iterations},
                            {"findings", std::move(blamed)},
                            {"matrix", std::move(entries)}});
}

}  // namespace assay::cli
