#include "cli/check/merge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <span>

#include "base/json_limits.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "cli/check/output.hpp"
#include "report/console.hpp"

namespace assay::cli {
namespace {

using report::Json;

double number_at(const Json& row, const char* key) {
  return row.at(key).is_null() ? health::kUnknown : row.at(key).get<double>();
}

template <typename Enum>
Enum from_word(const Json& word, std::span<const char* const> words) {
  const auto found = std::ranges::find(words, word.get<std::string>());
  if (found == words.end()) throw InputError("it has the unknown word " + excerpt(word.get<std::string>()));
  return static_cast<Enum>(found - words.begin());
}

health::Timeline read_timeline(const Json& series, std::span<const char* const> names) {
  health::Timeline timeline;
  for (std::size_t point = 0; point < series.at(names[0]).size(); ++point) {
    std::vector<double> sample;
    for (const char* name : names) {
      const Json& value = series.at(name).at(point);
      sample.push_back(value.is_null() ? health::kUnknown : value.get<double>());
    }
    timeline.add(sample);
  }
  return timeline;
}

health::Readings read_telemetry(const Json& row) {
  health::Readings own;
  own.seconds = number_at(row, "seconds");
  own.max_temperature_c = number_at(row, "max_temperature_c");
  if (row.contains("max_memory_temperature_c"))
    own.max_memory_temperature_c = number_at(row, "max_memory_temperature_c");
  own.power_watts = {number_at(row, "mean_power_watts"), 1};
  own.sm_clock_mhz = {number_at(row, "mean_sm_clock_mhz"), 1};
  own.power_limit_watts = number_at(row, "power_limit_watts");
  own.throttled_seconds = number_at(row, "throttled_seconds");
  for (std::size_t i = 0; i < health::kClockEvents.size(); ++i)
    own.event_seconds[i] = number_at(row.at("throttle_seconds"), health::kClockEvents[i].name);
  own.ecc_corrected = number_at(row, "ecc_corrected");
  own.ecc_uncorrected = number_at(row, "ecc_uncorrected");
  if (row.at("xids").is_null()) {
    own.why_no_xids = "not recorded";
  } else {
    row.at("xids").get_to(own.xids);
  }
  own.timeline = read_timeline(row.at("timeline"), health::kSensorSeries);
  return own;
}

/// One file, with its ranks and nodes numbered on from those of the files before it.
struct NodeBurn {
  std::string path;
  int first_rank = 0;
  int first_node = 0;
  health::Report report{};
  std::vector<std::string> warnings{};
  double duration_seconds = 0;
  std::string why_lost{};

  [[nodiscard]] int rank_of(const Json& number) const {
    const int rank = number.get<int>();
    if (rank < 0 || rank >= std::ssize(report.rank_facts)) throw InputError("it names a rank that it does not have");
    return first_rank + rank;
  }

  [[nodiscard]] std::vector<int> ranks_of(const Json& numbers) const {
    std::vector<int> ranks;
    for (const Json& number : numbers) ranks.push_back(rank_of(number));
    return ranks;
  }

  [[nodiscard]] std::vector<int> all_ranks() const {
    std::vector<int> ranks(report.rank_facts.size());
    std::iota(ranks.begin(), ranks.end(), first_rank);
    return ranks;
  }
};

void read_gpu(const Json& row, cluster::RankInfo& rank) {
  device::Properties& gpu = rank.device;
  const std::string capability = row.at("compute_capability");
  gpu.backend = device::Backend::kCuda;
  gpu.compute_capability = static_cast<int>(std::lround(10 * parse_real(capability).value_or(0)));
  row.at("gpu").get_to(gpu.ordinal);
  row.at("pci_bus_id").get_to(gpu.pci_bus_id);
  row.at("numa_node").get_to(gpu.numa_node);
  row.at("peers").get_to(gpu.peers);
  row.at("driver_version").get_to(gpu.driver_version);
  row.at("nccl_version").get_to(rank.nccl_version);
}

void read_ranks(const Json& rows, NodeBurn& burn) {
  std::vector<health::RankFacts> all;
  int nodes = 0;
  for (const Json& row : rows) {
    health::RankFacts facts;
    cluster::RankInfo& rank = facts.placement;
    const int node = row.at("node");
    if (node < 0 || node > nodes) throw InputError("its nodes are out of order");
    nodes = std::max(nodes, node + 1);
    rank.rank = burn.first_rank + static_cast<int>(all.size());
    rank.node = burn.first_node + node;
    rank.cores = device::parse_core_list(row.at("cores"));
    row.at("host").get_to(rank.host);
    row.at("local_rank").get_to(rank.local_rank);
    row.at("threads").get_to(rank.threads);
    row.at("device").get_to(rank.device.name);
    row.at("uuid").get_to(rank.device.uuid);
    row.at("memory_bytes").get_to(rank.device.total_bytes);
    if (row.at("backend") == "cuda") read_gpu(row, rank);
    const auto on_same_card = [&](const Json& other) { return other.at("uuid") == row.at("uuid"); };
    facts.timed = !rank.device.uuid.empty() && std::count_if(rows.begin(), rows.end(), on_same_card) == 1;
    all.push_back(std::move(facts));
  }
  burn.report.rank_facts = std::move(all);
}

device::Counters read_counts(const Json& object) {
  device::Counters counters;
  for (const auto& [name, count] : object.items()) counters.emplace_back(name, count.get<std::int64_t>());
  return counters;
}

/// The node's first rank takes all its settings. Like the next, it reads keys that release 0.1.0 did not write.
void read_configuration(const Json& row, NodeBurn& burn) {
  const int node = burn.first_node + row.at("node").get<int>();
  const auto first =
      std::ranges::find(burn.report.rank_facts, node, [](const auto& each) { return each.placement.node; });
  if (first == burn.report.rank_facts.end() || !row.contains("settings")) return;
  for (const auto& [name, value] : row.at("settings").items())
    first->node_settings.emplace_back(name, value.get<std::string>());
  for (const auto& [port, counts] : row.at("port_counters").items())
    first->port_counters.emplace_back(port, read_counts(counts));
  first->gpus_listed = row.value("gpus_listed", 0);
  first->gpus_on_bus = row.value("gpus_on_bus", 0);
  if (!row.contains("active_port_gbits")) return;
  first->gpu_model = first->placement.device.name;  // A node without it is no peer of the others.
  row.at("active_port_gbits").get_to(first->all_ports_gbits);
  row.at("fastest_port_gbits").get_to(first->fastest_port_gbits);
  const Json& gpudirect = row.at("gpudirect");
  first->has_gpudirect = !gpudirect.is_null() && gpudirect.get<bool>();
  first->lacks_gpudirect = !gpudirect.is_null() && !first->has_gpudirect;
}

void read_identity(const Json& row, NodeBurn& burn) {
  health::RankFacts& facts = burn.report.rank_facts[burn.rank_of(row.at("rank")) - burn.first_rank];
  const auto text_at = [&](const char* key) {
    return row.value(key, Json()).is_null() ? "" : row.at(key).get<std::string>();
  };
  facts.serial = text_at("serial");
  facts.part_number = text_at("part_number");
  facts.slot = text_at("slot");
  facts.nearest_ports = text_at("adapter");
  facts.counters = read_counts(row.value("counters", Json::object()));
}

health::Figure read_figure(const Json& row, const NodeBurn& burn) {
  health::Figure figure;
  figure.rank = burn.rank_of(row.at("rank"));
  figure.value = number_at(row, "value");
  figure.target = {number_at(row, "specification"), number_at(row, "expected")};
  figure.floor = number_at(row, "floor");
  figure.drift = number_at(row, "drift");
  figure.verdict = from_word<health::Verdict>(row.at("verdict"), kVerdictWords);
  row.at("measurements").get_to(figure.measurements);
  row.at("detail").get_to(figure.shape);
  row.at("note").get_to(figure.note);
  if (row.contains("bits")) figure.hash = std::strtoull(row.at("bits").get<std::string>().c_str(), nullptr, 16);
  figure.timeline = read_timeline(row.at("timeline"), kRateSeries);
  return figure;
}

health::TestResult read_test(const Json& row, const NodeBurn& burn) {
  const std::string name = row.at("name");
  const auto test = std::ranges::find(health::all_tests(), name, &health::Test::name);
  if (test == health::all_tests().end()) throw InputError("it has the unknown test " + excerpt(name));
  health::TestResult result{.test = &*test, .seconds = number_at(row, "seconds"), .tested = burn.all_ranks()};
  for (const Json& skip : row.at("skipped")) {
    for (const int rank : result.skipped[skip.at("reason")] = burn.ranks_of(skip.at("ranks")))
      std::erase(result.tested, rank);
  }
  for (const Json& figure : row.at("figures")) result.figures.push_back(read_figure(figure, burn));
  const Json links = row.value("links", Json{{"a", Json::array()}});
  for (std::size_t i = 0; i < links.at("a").size(); ++i) {
    sweep::Link& link = result.links.emplace_back();
    link.pair = {burn.rank_of(links.at("a").at(i)), burn.rank_of(links.at("b").at(i))};
    links.at("bandwidth").at(i).get_to(link.bandwidth);
    links.at("wrong").at(i).get_to(link.wrong);
  }
  return result;
}

/// What was said of the whole launch now concerns one node.
void read_finding(const Json& row, NodeBurn& burn) {
  health::Finding finding{from_word<health::Verdict>(row.at("verdict"), kVerdictWords),
                          from_word<health::Part>(row.at("part"), kPartWords), burn.ranks_of(row.at("ranks")),
                          row.at("message")};
  if (finding.ranks.empty()) finding = {finding.verdict, health::Part::kNode, burn.all_ranks(), finding.message};
  const std::string test = row.at("test");
  for (health::TestResult& result : burn.report.results) {
    if (test == result.test->name) return result.findings.push_back(finding);
  }
  burn.report.of_run.push_back({test, finding});
}

void read_burn(NodeBurn& burn) {
  const std::string text = read_text_file(burn.path, 1U << 28U, "it is larger than 256 MiB");
  if (const auto excess = exceeded_limit(text)) throw InputError("it " + *excess);
  const Json result = Json::parse(text);
  read_ranks(result.at("ranks"), burn);
  if (burn.report.rank_facts.empty() || !result.contains("burn"))
    throw InputError(result.value("error", "it holds no burn-in"));
  const Json& section = result.at("burn");
  health::Report& report = burn.report;
  burn.duration_seconds = number_at(section, "duration_seconds");
  burn.warnings = result.value("warnings", burn.warnings);
  report.seconds = number_at(section, "elapsed_seconds");
  section.at("cycles").get_to(report.cycles);
  section.at("finished").get_to(report.finished);
  for (const Json& row : section.at("gpus")) read_identity(row, burn);
  for (const Json& row : section.at("nodes")) read_configuration(row, burn);
  for (const Json& row : section.at("tests")) report.results.push_back(read_test(row, burn));
  for (const Json& row : section.at("findings")) read_finding(row, burn);
  report.readings.resize(report.rank_facts.size());
  for (const Json& row : section.at("telemetry"))
    report.readings[burn.rank_of(row.at("rank")) - burn.first_rank] = read_telemetry(row);
  if (result.contains("running"))
    burn.why_lost =
        fmt::format("{} ends after {} without a verdict", burn.path, report::format_duration(report.seconds));
}

NodeBurn read_or_lose(const std::string& path, int first_rank, int first_node) {
  NodeBurn burn{.path = path, .first_rank = first_rank, .first_node = first_node};
  try {
    read_burn(burn);
  } catch (const InputError& error) {
    const std::string_view what = error.what();
    burn.why_lost = what.find(path) == std::string_view::npos ? fmt::format("{}: {}", path, what) : what;
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    burn.why_lost = fmt::format("{} is no result of a burn-in: {}", path, what.substr(what.find(' ') + 1, 200));
  }
  if (burn.report.rank_facts.empty()) {
    cluster::RankInfo& rank = burn.report.rank_facts.emplace_back().placement;
    rank.rank = first_rank;
    rank.node = first_node;
    rank.host = std::filesystem::path(path).stem();
  }
  burn.report.readings.resize(burn.report.rank_facts.size());
  return burn;
}

/// A node that shuts down in order stops its burn-in by a signal, as the job's time limit stops them all.
void lose_those_that_stopped_early(std::vector<NodeBurn>& burns) {
  constexpr double kStartsDifferSeconds = 120;
  double longest = 0;
  for (const NodeBurn& burn : burns) longest = std::max(longest, burn.report.seconds);
  const bool any_finished = std::ranges::any_of(burns, [](const NodeBurn& burn) { return burn.report.finished; });
  const double least = longest - std::min(any_finished ? 0.1 * longest : longest, kStartsDifferSeconds);
  for (NodeBurn& burn : burns) {
    const bool has_failure =
        std::ranges::count(burn.report.of_run, health::kRunFinding, &health::TestFinding::test) > 0;
    if (!burn.why_lost.empty() || burn.report.finished || burn.report.seconds >= least || has_failure) continue;
    burn.why_lost = fmt::format("{} was stopped after {}, while other nodes went on", burn.path,
                                report::format_duration(burn.report.seconds));
  }
}

template <typename Items>
void append_all(Items& to, const Items& from) {
  to.insert(to.end(), from.begin(), from.end());
}

void add_results(const std::vector<health::TestResult>& from, std::vector<health::TestResult>& all) {
  for (const health::TestResult& own : from) {
    auto total = std::ranges::lower_bound(all, own.test, {}, &health::TestResult::test);
    if (total == all.end() || total->test != own.test) total = all.insert(total, {.test = own.test});
    total->seconds = std::max(total->seconds, own.seconds);
    append_all(total->tested, own.tested);
    append_all(total->figures, own.figures);
    append_all(total->findings, own.findings);
    append_all(total->links, own.links);
    for (const auto& [reason, ranks] : own.skipped) append_all(total->skipped[reason], ranks);
  }
}

void add_burn(const NodeBurn& burn, MergedBurn& merged) {
  const health::Report& own = burn.report;
  health::Report& all = merged.report;
  add_results(own.results, all.results);
  append_all(all.rank_facts, own.rank_facts);
  append_all(all.readings, own.readings);
  for (const health::RankFacts& facts : own.rank_facts) merged.ranks.push_back(facts.placement);
  for (const std::string& warning : burn.warnings) {
    if (std::ranges::count(merged.warnings, warning) == 0) merged.warnings.push_back(warning);
  }
  if (burn.why_lost.empty()) {
    all.finished = all.finished && own.finished;
  } else {
    all.of_run.push_back({health::kRunFinding,
                          {health::Verdict::kFail, health::Part::kNode, burn.all_ranks(), "lost: " + burn.why_lost}});
  }
  append_all(all.of_run, own.of_run);
  all.seconds = std::max(all.seconds, own.seconds);
  all.cycles = std::max(all.cycles, own.cycles);
  merged.duration_seconds = std::max(merged.duration_seconds, burn.duration_seconds);
}

/// GPUs, ports, versions and settings. A file of several nodes may already hold a finding.
void compare_merged_nodes(health::TestResult& result, const std::vector<health::RankFacts>& rank_facts,
                          const health::Limits& limits) {
  if (result.test->compare == nullptr) return;
  for (const health::Finding& finding : result.test->compare(rank_facts, limits)) {
    const auto is_same = [&](const health::Finding& known) {
      return known.ranks == finding.ranks && known.message == finding.message;
    };
    if (std::ranges::none_of(result.findings, is_same)) result.findings.push_back(finding);
  }
}

}  // namespace

MergedBurn merge_burns(const std::vector<std::string>& paths, const health::Limits& limits) {
  std::vector<NodeBurn> burns;
  std::set<std::string> seen;
  int ranks = 0;
  int nodes = 0;
  for (const std::string& path : paths) {
    if (!seen.insert(path).second) throw InputError(path + " is given twice");
    for (const health::RankFacts& facts : burns.emplace_back(read_or_lose(path, ranks, nodes)).report.rank_facts) {
      ++ranks;
      nodes = std::max(nodes, facts.placement.node + 1);
    }
  }
  if (std::ranges::all_of(burns, [](const NodeBurn& burn) { return burn.report.results.empty(); }))
    throw InputError("there is no burn-in to merge: " + burns.front().why_lost);
  lose_those_that_stopped_early(burns);
  MergedBurn merged;
  merged.report.open_ended = merged.report.finished = true;
  for (const NodeBurn& burn : burns) add_burn(burn, merged);
  for (health::TestResult& result : merged.report.results) {
    health::judge_together(
        result, {.rank_facts = merged.report.rank_facts, .limits = limits, .contended = result.test->shares_bus});
    if (burns.size() > 1) compare_merged_nodes(result, merged.report.rank_facts, limits);
  }
  return merged;
}

}  // namespace assay::cli
