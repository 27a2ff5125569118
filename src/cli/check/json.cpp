#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/json_limits.hpp"
#include "base/text_file.hpp"
#include "cli/check/output.hpp"

namespace assay::cli {
namespace {

using health::Mode;
using health::Report;
using report::Json;

const char* word_for(health::Verdict verdict) { return kVerdictWords[static_cast<int>(verdict)]; }

const char* word_for(Mode mode) { return kModeWords[static_cast<int>(mode)]; }

/// An object from pairs, built by one function: a braced list of this length takes seconds to compile.
class Object {
 public:
  Object& with(const char* key, Json value) {
    json_[key] = std::move(value);
    return *this;
  }
  Object& number(const char* key, double value) { return with(key, std::isfinite(value) ? Json(value) : Json()); }
  Object& text(const char* key, const std::string& value) { return with(key, value.empty() ? Json() : Json(value)); }
  Json take() { return std::move(json_); }

 private:
  Json json_ = Json::object();
};

Json to_json(const health::Timeline& timeline, std::span<const char* const> names) {
  Object series;
  for (std::size_t i = 0; i < names.size(); ++i)
    series.with(names[i], timeline.size() == 0 ? Json::array() : Json(timeline.column(i)));
  return series.take();
}

Json to_json(const health::Figure& figure, const Report& report, Mode mode) {
  Object row;
  row.with("rank", figure.rank).with("host", report.rank_facts[figure.rank].placement.host);
  row.number("value", figure.value).number("expected", figure.target.expected).number("floor", figure.floor);
  row.number("specification", figure.target.specification).number("peer_median", figure.peer_median);
  row.number("baseline", figure.baseline).with("place", figure.place).with("measurements", figure.measurements);
  row.with("verdict", word_for(figure.verdict)).with("detail", figure.shape).with("note", figure.note);
  if (figure.hash) row.with("bits", fmt::format("{:016x}", *figure.hash));
  if (mode == Mode::kBurn) row.number("drift", figure.drift).with("timeline", to_json(figure.timeline, kRateSeries));
  return row.take();
}

Json to_json(const health::TestResult& result, const Report& report, Mode mode) {
  const health::Test& test = *result.test;
  Json skipped = Json::array();
  Json figures = Json::array();
  for (const auto& [reason, ranks] : result.skipped)
    skipped.push_back(Object().with("ranks", ranks).with("reason", reason).take());
  for (const health::Figure& figure : result.figures) figures.push_back(to_json(figure, report, mode));
  Object row;
  row.with("name", test.name).with("summary", test.summary);
  row.with("scope", std::array{"gpu", "node", "cluster"}[static_cast<int>(test.scope)]).with("unit", test.unit);
  row.number("seconds", result.seconds).with("verdict", word_for(result.verdict()));
  const bool is_compared =
      std::ranges::all_of(report.rank_facts, &health::RankFacts::timed) && !(mode == Mode::kBurn && test.shares_bus);
  row.with("tolerance_factor", is_compared ? test.tolerance_factor : 0);
  row.with("skipped", std::move(skipped)).with("figures", std::move(figures));
  Json links;
  for (const sweep::Link& link : result.links) {
    links["a"].push_back(link.pair.a);
    links["b"].push_back(link.pair.b);
    links["bandwidth"].push_back(link.bandwidth);
    links["wrong"].push_back(link.wrong);
  }
  if (!result.links.empty()) row.with("links", std::move(links));
  return row.take();
}

Json to_json(const health::Readings& own, int rank, Mode mode) {
  Object events;
  for (std::size_t i = 0; i < health::kClockEvents.size(); ++i) {
    events.number(health::kClockEvents[i].name,
                  std::isnan(own.throttled_seconds) ? health::kUnknown : own.event_seconds[i]);
  }
  Object row;
  row.with("rank", rank).number("seconds", own.seconds).number("max_temperature_c", own.max_temperature_c);
  row.number("max_memory_temperature_c", own.max_memory_temperature_c);
  row.number("mean_power_watts", own.power_watts.value()).number("power_limit_watts", own.power_limit_watts);
  row.number("mean_sm_clock_mhz", own.sm_clock_mhz.value()).number("throttled_seconds", own.throttled_seconds);
  row.with("throttle_seconds", events.take());
  row.number("ecc_corrected", own.ecc_corrected).number("ecc_uncorrected", own.ecc_uncorrected);
  row.with("xids", own.why_no_xids.empty() ? Json(own.xids) : Json());
  if (mode == Mode::kBurn) row.with("timeline", to_json(own.timeline, health::kSensorSeries));
  return row.take();
}

Json to_json(const device::Counters& counters) {
  Object all;
  for (const auto& [name, count] : counters) all.with(name.c_str(), count);
  return all.take();
}

/// The node's own, and each value that its GPUs have.
void add_configuration(Object& node, const health::RankFacts& first, const Report& report) {
  std::map<std::string, std::set<std::string>> values;
  for (const int rank : health::ranks_of_node(report.rank_facts, first.placement.rank)) {
    const health::RankFacts& facts = report.rank_facts[rank];
    for (const auto& [name, value] : facts.gpu_settings) values[name].insert(value);
    for (const auto& [name, value] : facts.node_settings) values[name].insert(value);
    if (!facts.vbios.empty()) values["VBIOS"].insert(facts.vbios);
  }
  Object settings;
  Object ports;
  for (const auto& [name, all] : values) settings.with(name.c_str(), fmt::format("{}", fmt::join(all, " and ")));
  for (const auto& [name, counters] : first.port_counters) ports.with(name.c_str(), to_json(counters));
  node.with("settings", settings.take()).with("port_counters", ports.take());
  node.with("gpus_listed", first.gpus_listed).with("gpus_on_bus", first.gpus_on_bus);
  node.with("active_port_gbits", first.all_ports_gbits).with("fastest_port_gbits", first.fastest_port_gbits);
  node.with("gpudirect", first.has_gpudirect || first.lacks_gpudirect ? Json(first.has_gpudirect) : Json());
}

void add_verdicts(Object& section, const Report& report) {
  const health::Verdicts verdicts(report);
  Json gpus = Json::array();
  Json nodes = Json::array();
  Json findings = Json::array();
  for (const health::RankFacts& facts : report.rank_facts) {
    const cluster::RankInfo& placement = facts.placement;
    Object gpu;
    gpu.with("rank", placement.rank)
        .with("host", placement.host)
        .with("gpu", placement.device.ordinal < 0 ? Json() : Json(placement.device.ordinal));
    gpu.with("model", placement.device.name).with("uuid", placement.device.uuid);
    gpu.text("serial", facts.serial).text("part_number", facts.part_number).text("slot", facts.slot);
    gpu.text("adapter", facts.nearest_ports).with("counters", to_json(facts.counters));
    gpus.push_back(gpu.with("verdict", word_for(verdicts.gpus[placement.rank])).take());
    if (placement.node < std::ssize(nodes)) continue;
    Object node;
    node.with("node", placement.node)
        .with("host", placement.host)
        .with("verdict", word_for(verdicts.nodes[placement.node]));
    add_configuration(node, facts, report);
    nodes.push_back(node.with("reason", reason_line(report, verdicts, placement.node)).take());
  }
  for (const auto& [test, finding] : verdicts.findings) {
    Object row;
    row.with("verdict", word_for(finding.verdict));
    row.with("part", kPartWords[static_cast<int>(finding.part)]);
    row.with("ranks", finding.ranks).with("where", name_part(finding, report));
    row.text("identity", identify_part(finding, report));
    findings.push_back(row.with("test", test).with("message", finding.message).take());
  }
  section.with("verdict", word_for(verdicts.overall)).with("reason", reason_line(report, verdicts));
  section.with("gpus", std::move(gpus)).with("nodes", std::move(nodes)).with("findings", std::move(findings));
}

std::vector<health::BaselineFigure> passing_figures(const Json& check) {
  std::vector<health::BaselineFigure> found;
  for (const Json& test : check.at("tests")) {
    for (const Json& figure : test.at("figures")) {
      if (figure.at("verdict") != "pass" || !(figure.at("value").get<double>() > 0)) continue;
      const Json& gpu = check.at("gpus").at(figure.at("rank").get<std::size_t>());
      found.push_back({test.at("name"), gpu.at("model"), figure.at("detail"), gpu.at("uuid"), figure.at("value")});
    }
  }
  std::ranges::sort(found, {}, &health::BaselineFigure::test);
  return found;
}

}  // namespace

void record_health(report::Result& result, const Report& report, Mode mode, double duration_seconds) {
  Object section;
  if (mode == Mode::kBurn) {
    section.number("duration_seconds", duration_seconds).with("cycles", report.cycles);
  } else {
    section.with("mode", word_for(mode));
  }
  section.number("elapsed_seconds", report.seconds).with("finished", report.finished);
  add_verdicts(section, report);
  Json tests = Json::array();
  Json telemetry = Json::array();
  for (const health::TestResult& each : report.results) tests.push_back(to_json(each, report, mode));
  for (int rank = 0; rank < std::ssize(report.readings); ++rank) {
    if (report.readings[rank].timeline.size() > 0) telemetry.push_back(to_json(report.readings[rank], rank, mode));
  }
  section.with("tests", std::move(tests)).with("telemetry", std::move(telemetry));
  result.set(mode == Mode::kBurn ? "burn" : "check", section.take());
}

std::vector<health::BaselineFigure> read_baseline(const std::string& path, Mode mode) {
  const std::string text = read_text_file(path, 1U << 30U, path + " is larger than 1 GiB, so it is no baseline");
  if (const auto excess = exceeded_limit(text)) throw InputError(path + " is no baseline: it " + *excess);
  try {
    const Json result = Json::parse(text);
    if (!result.contains("check"))
      throw InputError(path + " is no baseline: it holds no result of `assay check --json`");
    const Json& check = result.at("check");
    if (check.at("mode") != word_for(mode)) {
      throw InputError(fmt::format("{} is no baseline for {} mode, since the modes time their loads differently", path,
                                   word_for(mode)));
    }
    std::vector<health::BaselineFigure> found = passing_figures(check);
    if (found.empty()) throw InputError(path + " is no baseline: it holds no figure that passed");
    return found;
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw InputError(
        fmt::format("{} is no result of `assay check --json`: {}", path, what.substr(what.find(' ') + 1, 200)));
  }
}

}  // namespace assay::cli
