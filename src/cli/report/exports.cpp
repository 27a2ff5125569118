#include "cli/report/exports.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/encoding.hpp"
#include "dataset/formats/cells.hpp"
#include "report/fleet/host_list.hpp"

namespace assay::cli {
namespace {

using report::Grade;

std::string without_controls(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return text;
}

/// For an attribute or an element. XML has no way to write most control characters.
std::string as_xml(std::string text) {
  make_utf8(text);
  std::string xml;
  for (const char c : without_controls(text)) {
    const bool is_markup = std::string_view("<>&\"").find(c) != std::string_view::npos;
    xml += is_markup ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return xml;
}

std::string junit_case(const report::LatestOutcome& entry, const std::string& suite, const report::Fleet& fleet) {
  const report::Outcome& outcome = entry.outcome;
  const std::string start = fmt::format(R"(    <testcase classname="{}" name="{}")", suite, as_xml(outcome.test));
  if (outcome.grade == Grade::kPass) return start + "/>\n";
  const std::string message = as_xml(outcome.message);
  const std::string file = as_xml(fleet.results[entry.result].name);
  const std::string body = outcome.grade == Grade::kFail
                               ? fmt::format(R"(<failure message="{}">{}</failure>)", message, file)
                               : fmt::format("<system-out>WARN: {} ({})</system-out>", message, file);
  return fmt::format("{}>{}</testcase>\n", start, body);
}

}  // namespace

std::string fleet_csv(const report::Fleet& fleet) {
  using dataset::text_cell;
  std::string csv = "started,result,host,gpu,pci_bus_id,uuid,test,setting,value,unit,passed\n";
  for (const report::Digest& result : fleet.results) {
    const bool is_date = result.started.find_first_not_of("0123456789-:TZ") == std::string::npos && result.time > 0;
    const std::string file = (is_date ? result.started : "") + ',' + text_cell(result.name);
    std::vector<std::string> parts;
    std::vector<std::string> tests;
    parts.reserve(result.components.size());
    tests.reserve(result.metrics.size());
    for (const report::Component& part : result.components) {
      const bool is_number = part.gpu.find_first_not_of("0123456789") == std::string::npos;
      parts.push_back(fmt::format("{},{},{},{}", text_cell(part.host), is_number ? part.gpu : text_cell(part.gpu),
                                  text_cell(part.pci_bus_id), text_cell(part.uuid)));
    }
    for (const report::Metric& metric : result.metrics)
      tests.push_back(text_cell(metric.test) + ',' + text_cell(metric.full_setting()));
    for (const report::Rate& rate : result.rates) {
      csv += fmt::format("{},{},{},{},{},{}\n", file, parts[rate.component], tests[rate.metric], rate.value,
                         text_cell(result.metrics[rate.metric].unit), rate.passed);
    }
  }
  return csv;
}

std::string fleet_junit(const report::Fleet& fleet) {
  struct Suite {
    std::string cases;
    int tests = 0, failures = 0;
  };
  std::map<std::string, Suite> suites;
  Suite all;
  for (const report::LatestOutcome& entry : fleet.outcomes) {
    const std::string name = entry.outcome.host.empty() ? "cluster" : as_xml(entry.outcome.host);
    suites[name].cases += junit_case(entry, name, fleet);
    for (Suite* counted : {&suites[name], &all}) {
      ++counted->tests;
      counted->failures += entry.outcome.grade == Grade::kFail ? 1 : 0;
    }
  }
  for (const auto& [name, suite] : suites) {
    all.cases += fmt::format("  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"0\">\n{}  </testsuite>\n",
                             name, suite.tests, suite.failures, suite.cases);
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"assay\" tests=\"{}\" "
      "failures=\"{}\">\n{}</testsuites>\n",
      all.tests, all.failures, all.cases);
}

std::string fleet_summary(const report::Fleet& fleet) {
  constexpr int kMostLines = 10;
  std::string text;
  int declines = 0;
  for (const report::Trend& trend : fleet.trends.all) {
    if (trend.declines && ++declines <= kMostLines) text += without_controls(fleet.trends.describe(trend)) + '\n';
  }
  if (declines > kMostLines) text += fmt::format("and {} more rates decline\n", declines - kMostLines);
  for (const auto& [outcome, result] : fleet.outcomes) {
    if (outcome.host.empty() && outcome.grade == Grade::kFail)
      text += without_controls(fmt::format("The cluster failed {}: {}", outcome.test, outcome.message)) + '\n';
  }
  for (const auto& [title, hosts] : fleet.bad_nodes())
    text += fmt::format("{} ({} of {} nodes): {}\n", title, hosts.size(), fleet.nodes.size(), report::host_list(hosts));
  return text;
}

}  // namespace assay::cli
