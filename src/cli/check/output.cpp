#include "cli/check/output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "cli/columns.hpp"
#include "report/console.hpp"

namespace assay::cli {
namespace {

using health::Figure;
using health::Part;
using health::Report;
using health::Scope;
using health::TestResult;
using health::Verdict;

/// With more figures or GPUs than this, a table shows only those that did not pass and the extremes. The JSON result
/// has all.
constexpr std::size_t kMostShownRows = 16;

const char* label(Verdict verdict) { return std::array{"skip", "PASS", "WARN", "FAIL"}[static_cast<int>(verdict)]; }

std::string cell(double value) { return std::isnan(value) ? "-" : health::format_rate(value); }

std::string whole(double value) { return std::isnan(value) ? "unknown" : fmt::format("{:.0f}", value); }

std::string counted(std::size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// Ranks that share a card, or see only their own, have the same GPU number.
std::string name_gpu(const Report& report, int rank) {
  const cluster::RankInfo& own = report.rank_facts[rank].placement;
  const bool ambiguous = std::ranges::any_of(report.rank_facts, [&](const health::RankFacts& other) {
    return other.placement.rank != rank && other.placement.node == own.node &&
           other.placement.device.ordinal == own.device.ordinal;
  });
  if (ambiguous || own.device.ordinal < 0) return fmt::format("{} rank {}", own.host, rank);
  return fmt::format("{} GPU {}", own.host, own.device.ordinal);
}

std::string name_owner(const Report& report, Scope scope, int rank) {
  const cluster::RankInfo& placement = report.rank_facts[rank].placement;
  if (scope == Scope::kGpu) return name_gpu(report, rank);
  return scope == Scope::kNode ? placement.host : "cluster";
}

/// Nodes are ranked, and GPUs stay in order.
std::vector<const Figure*> figures_to_show(const TestResult& result) {
  std::vector<const Figure*> shown;
  const auto count = static_cast<int>(result.figures.size());
  for (const Figure& figure : result.figures) {
    const bool extreme = figure.place == 1 || figure.place > count - 3;
    if (result.figures.size() <= kMostShownRows || extreme || figure.verdict != Verdict::kPass)
      shown.push_back(&figure);
  }
  if (result.test->scope == Scope::kNode || result.figures.size() > kMostShownRows) {
    std::ranges::sort(shown, {}, [](const Figure* figure) { return std::pair(figure->place, figure->rank); });
  }
  if (shown.size() > kMostShownRows) shown.erase(shown.begin() + 1, shown.end() - (kMostShownRows - 1));
  return shown;
}

std::string test_table(const Report& report, bool with_drift) {
  std::vector<Row> rows = {{"Test", "Part", "Verdict", "Measured", "Expected", "Floor", "Peers", "Specified", "Unit"}};
  if (with_drift) rows[0].emplace_back("Drift");
  for (const TestResult& result : report.results) {
    const health::Test& test = *result.test;
    if (result.figures.empty()) rows.push_back({test.name, "", label(result.verdict())});
    for (const Figure* figure : figures_to_show(result)) {
      rows.push_back({test.name, name_owner(report, test.scope, figure->rank), label(figure->verdict),
                      cell(figure->value), cell(figure->target.expected), cell(figure->floor),
                      cell(figure->peer_median), cell(figure->target.specification), test.unit});
      if (!std::isnan(figure->drift)) rows.back().push_back(fmt::format("{:+.1f}%", 100 * figure->drift));
    }
  }
  return align_columns(rows);
}

/// Row and column are ranks.
std::string link_matrix(const TestResult& result, std::size_t ranks) {
  if (result.links.empty() || ranks > kMostShownRows) return {};
  std::vector<Row> rows(ranks + 1, Row(ranks + 1, "-"));
  rows[0][0] = "rank";
  for (std::size_t rank = 0; rank < ranks; ++rank) rows[0][rank + 1] = rows[rank + 1][0] = std::to_string(rank);
  for (const sweep::Link& link : result.links) {
    rows[link.pair.a + 1][link.pair.b + 1] = rows[link.pair.b + 1][link.pair.a + 1] = cell(link.bandwidth);
  }
  return fmt::format("\n{}, GB/s each way\n{}", result.test->name, align_columns(rows));
}

std::string sensor_table(const Report& report, const health::Verdicts& verdicts) {
  std::vector<Row> rows = {{"Part", "Max C", "Memory C", "Mean W", "Limit W", "Mean MHz", "Power-capped s",
                            "Throttled s", "New ECC", "Xid"}};
  for (std::size_t rank = 0; rank < report.readings.size() && rows.size() <= kMostShownRows; ++rank) {
    const health::Readings& own = report.readings[rank];
    if (own.timeline.size() == 0 || (report.readings.size() > kMostShownRows && verdicts.gpus[rank] <= Verdict::kPass))
      continue;
    std::string xids = own.why_no_xids.empty() ? "" : "unknown (" + own.why_no_xids + ")";
    for (const int code : own.xids) xids += fmt::format("{} ", code);
    const bool knows_clocks = !std::isnan(own.throttled_seconds);
    rows.push_back({name_gpu(report, static_cast<int>(rank)), whole(own.max_temperature_c),
                    whole(own.max_memory_temperature_c), whole(own.power_watts.value()), whole(own.power_limit_watts),
                    whole(own.sm_clock_mhz.value()), knows_clocks ? whole(own.event_seconds[0]) : "unknown",
                    whole(own.throttled_seconds), whole(own.ecc_corrected + own.ecc_uncorrected),
                    xids.empty() ? "none" : xids});
  }
  return rows.size() == 1 ? "" : '\n' + align_columns(rows);
}

/// A single node's parts, each reason for a skip with its tests, and each note once.
std::string remarks(const Report& report, health::Mode mode) {
  std::map<std::string, std::string> skips;
  std::set<std::string> notes;
  for (const TestResult& result : report.results) {
    for (const auto& [reason, ranks] : result.skipped) {
      const bool everywhere = ranks.size() == report.rank_facts.size();
      std::string& tests = skips[fmt::format("{}{}: {}", everywhere ? "" : " on rank ",
                                             everywhere ? "" : cluster::format_ranges(ranks), reason)];
      tests += fmt::format("{}{}", tests.empty() ? "" : ", ", result.test->name);
    }
    for (const Figure& figure : result.figures) {
      if (!figure.note.empty()) notes.insert(figure.note);
    }
  }
  const health::RankFacts& first = report.rank_facts.front();
  if (mode != health::Mode::kNetwork && first.nodes == 1 && first.ranks_in_node > 1 && first.all_ports_gbits > 0)
    notes.insert("the network adapters carried no data; `assay check --mode network` tests each with its GPU");
  std::string text;
  if (first.nodes == 1 && first.gpus_listed + first.gpus_on_bus > 0) {  // slurm/common.sh reads this line.
    text = fmt::format("Found {} in the driver, {} on the PCI bus, and {}\n", counted(first.gpus_listed, "GPU"),
                       first.gpus_on_bus, counted(first.port_counters.size(), "network port"));
  }
  for (const auto& [reason, tests] : skips) text += fmt::format("Skipped {}{}\n", tests, reason);
  for (const std::string& note : notes) text += "Note: " + note + '\n';
  return text.empty() ? "" : '\n' + text;
}

std::string node_table(const Report& report, const health::Verdicts& verdicts) {
  std::vector<Row> rows = {{"Node", "Verdict", "GPUs"}};
  std::vector<std::map<Verdict, std::vector<int>>> by_verdict(verdicts.nodes.size());
  for (const health::RankFacts& facts : report.rank_facts) {
    const cluster::RankInfo& placement = facts.placement;
    if (placement.node + 1 == std::ssize(rows))
      rows.push_back({placement.host, label(verdicts.nodes[placement.node]), ""});
    by_verdict[placement.node][verdicts.gpus[placement.rank]].push_back(placement.rank);
  }
  for (std::size_t node = 0; node < by_verdict.size(); ++node) {
    std::string& text = rows[node + 1][2];
    for (const auto& [verdict, ranks] : by_verdict[node]) {
      text += fmt::format("{}{} on rank{} {}", text.empty() ? "" : "; ", label(verdict), ranks.size() > 1 ? "s" : "",
                          cluster::format_ranges(ranks));
    }
  }
  return '\n' + align_columns(rows);
}

std::string finding_text(const health::TestFinding& entry, const Report& report) {
  std::string text = fmt::format("{}: {}: {}", name_part(entry.finding, report), entry.test, entry.finding.message);
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return text;
}

std::string title(const Report& report, health::Mode mode, std::size_t nodes) {
  const std::string job = fmt::format("{} on {}, {}", counted(report.rank_facts.size(), "rank"), counted(nodes, "node"),
                                      report::format_duration(report.seconds));
  if (mode != health::Mode::kBurn)
    return fmt::format("assay check, {}: {}\n\n", kModeWords[static_cast<int>(mode)], job);
  return fmt::format("assay burn: {}, {}{}\n\n", job, counted(report.cycles, "full cycle"),
                     report.finished ? "" : ", stopped by a signal");
}

}  // namespace

std::string name_part(const health::Finding& finding, const Report& report) {
  if (finding.part == Part::kCluster || finding.ranks.empty()) return "cluster";
  const cluster::RankInfo& first = report.rank_facts[finding.ranks.front()].placement;
  if (finding.part == Part::kNode) return first.host;
  const std::string gpu = name_gpu(report, first.rank);
  const std::string& address = first.device.pci_bus_id;  // CUDA's numbers need not be nvidia-smi's.
  if (finding.ranks.size() == 1) return address.empty() ? gpu : gpu + " at " + address;
  if (finding.ranks.size() > 2) return "ranks " + cluster::format_ranges(finding.ranks);
  return gpu + ", " + name_gpu(report, finding.ranks.back());
}

std::string identify_part(const health::Finding& finding, const Report& report) {
  if (finding.part != Part::kGpu || finding.ranks.size() != 1) return {};
  const health::RankFacts& facts = report.rank_facts[finding.ranks.front()];
  std::string text;
  for (const auto& [name, value] : {std::pair("serial ", facts.serial), std::pair("part ", facts.part_number),
                                    std::pair("slot ", facts.slot), std::pair("adapter ", facts.nearest_ports)}) {
    if (!value.empty()) text += fmt::format("{}{}{}", text.empty() ? "" : ", ", name, value);
  }
  return text;
}

std::string reason_line(const Report& report, const health::Verdicts& verdicts, int node) {
  constexpr std::size_t kMostCharacters = 200;
  const auto is_here = [&](int rank) { return node < 0 || report.rank_facts[rank].placement.node == node; };
  std::vector<const health::TestFinding*> findings;
  for (const health::TestFinding& entry : verdicts.findings) {
    if (node < 0 || std::ranges::any_of(entry.finding.ranks, is_here)) findings.push_back(&entry);
  }
  const Verdict verdict = node < 0 ? verdicts.overall : verdicts.nodes[node];
  if (findings.empty()) {
    const auto ran = std::ranges::count_if(
        report.results, [&](const TestResult& each) { return std::ranges::any_of(each.tested, is_here); });
    return fmt::format("{}: {} found nothing, {} skipped", label(verdict), counted(ran, "test"),
                       std::ssize(report.results) - ran);
  }
  const std::string more = findings.size() == 1 ? "" : fmt::format(" (and {} more)", findings.size() - 1);
  std::string line = fmt::format("{}: {}", label(verdict), finding_text(*findings.front(), report));
  if (line.size() + more.size() > kMostCharacters) line = line.substr(0, kMostCharacters - more.size() - 3) + "...";
  return line + more;
}

std::string health_text(const Report& report, health::Mode mode) {
  constexpr std::size_t kMostFindings = 100;
  const health::Verdicts verdicts(report);
  std::string text = title(report, mode, verdicts.nodes.size()) + test_table(report, mode == health::Mode::kBurn);
  for (const TestResult& result : report.results) text += link_matrix(result, report.rank_facts.size());
  text += sensor_table(report, verdicts) + remarks(report, mode) + node_table(report, verdicts) + '\n';
  for (std::size_t i = 0; i < std::min(verdicts.findings.size(), kMostFindings); ++i) {
    text += fmt::format("  {} {}\n", label(verdicts.findings[i].finding.verdict),
                        finding_text(verdicts.findings[i], report));
    const std::string identity = identify_part(verdicts.findings[i].finding, report);
    if (!identity.empty()) text += "       " + identity + '\n';
  }
  return text + reason_line(report, verdicts) + '\n';
}

std::string progress_line(const TestResult& result) {
  std::string line = fmt::format("{}: {}", result.test->name, label(result.verdict()));
  if (result.figures.empty()) return line;
  const auto [slowest, fastest] = std::ranges::minmax_element(result.figures, {}, &Figure::value);
  return fmt::format("{}, {}{} {}", line, cell(slowest->value), slowest == fastest ? "" : " to " + cell(fastest->value),
                     result.test->unit);
}

}  // namespace assay::cli
