#include "report/fleet/fleet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>

#include "report/fleet/host_list.hpp"

namespace assay::report {
namespace {

using LatestOutcomes = std::map<std::pair<std::string, std::string>, LatestOutcome>;

void warn_unless_known(LatestOutcomes& latest, const Outcome& warning, int result) {
  LatestOutcome& kept = latest[{warning.host, warning.test}];
  if (kept.outcome.grade == Grade::kPass) kept = {warning, result};
}

LatestOutcomes latest_outcomes(const std::vector<Digest>& results) {
  LatestOutcomes latest;
  LatestOutcomes partial;
  for (int at = 0; at < std::ssize(results); ++at) {
    for (const Outcome& outcome : results[at].outcomes)
      (outcome.is_partial ? partial : latest)[{outcome.host, outcome.test}] = {outcome, at};
  }
  for (const auto& [key, entry] : partial) {
    LatestOutcome& kept = latest.try_emplace(key, entry).first->second;
    if (entry.result > kept.result && entry.outcome.grade >= kept.outcome.grade) kept = entry;
  }
  return latest;
}

/// Nodes that are checked one by one have no peers in their own results. Only a majority makes a value the usual one.
void compare_latest_settings(const std::vector<Digest>& results, LatestOutcomes& latest) {
  std::map<std::string, std::pair<const NodeSettings*, int>> by_host;
  for (int at = 0; at < std::ssize(results); ++at) {
    for (const NodeSettings& settings : results[at].settings) by_host[settings.host] = {&settings, at};
  }
  std::map<std::pair<std::string, std::string>, std::map<std::string, std::vector<std::string>>> hosts_by_value;
  for (const auto& [host, own] : by_host) {
    for (const auto& [name, value] : own.first->values)
      hosts_by_value[{own.first->gpu_model, name}][value].push_back(host);
  }
  for (const auto& [setting, values] : hosts_by_value) {
    const auto usual = std::ranges::max_element(values, {}, [](const auto& each) { return each.second.size(); });
    std::size_t voters = 0;
    for (const auto& [value, hosts] : values) voters += hosts.size();
    for (const auto& [value, hosts] : values) {
      if (value == usual->first || 2 * usual->second.size() <= voters) continue;
      const bool is_amount = setting.second.starts_with("number of") || setting.second.starts_with("rate of");
      if (is_amount && std::stod(value) > std::stod(usual->first)) continue;
      const std::string message =
          fmt::format("its {} is {}, where the fleet has {}", setting.second, value, usual->first);
      for (const std::string& host : hosts)
        warn_unless_known(latest, {host, "drift", Grade::kWarn, message}, by_host[host].second);
    }
  }
}

/// Four digits keep the page small.
double rounded_rate(double value) {
  const double scale = std::pow(10.0, std::max(0.0, 3 - std::floor(std::log10(value))));
  return std::round(value * scale) / scale;
}

/// A trend of many points keeps every so many, and its last three. Trends that share their dates share an axis.
void add_trends(const Fleet& fleet, Json& json) {
  constexpr std::size_t kMostPointsInAll = 2'000'000;
  const std::size_t most = std::clamp<std::size_t>(kMostPointsInAll / (fleet.trends.all.size() + 1), 10, 400);
  std::map<std::vector<double>, std::size_t> axis_numbers;
  Json axes = Json::array();
  Json rows = Json::array();
  for (const Trend& trend : fleet.trends.all) {
    const std::size_t count = trend.values.size();
    if (count < 3) continue;
    std::vector<double> times;
    std::vector<double> values;
    for (std::size_t i = 0; i < count; ++i) {
      if (i % ((count + most - 1) / most) != 0 && i + 3 < count) continue;
      times.push_back(fleet.results[trend.results[i]].time);
      values.push_back(rounded_rate(trend.values[i]));
    }
    const auto [axis, is_new] = axis_numbers.emplace(times, axes.size());
    if (is_new) axes.push_back(times);
    rows.push_back(Json::array({trend.metric, trend.component.name(), axis->second, rounded_rate(trend.earlier),
                                rounded_rate(trend.recent), trend.declines, values}));
  }
  Json metrics = Json::array();
  for (const Metric& metric : fleet.trends.metrics)
    metrics.push_back(Json::array({metric.test, metric.full_setting(), metric.unit}));
  json["metrics"] = std::move(metrics);
  json["axes"] = std::move(axes);
  json["trends"] = std::move(rows);
}

}  // namespace

Fleet::Fleet(std::vector<Digest> digests, double least_decline) : results(std::move(digests)) {
  std::ranges::sort(results, {}, [](const Digest& each) { return std::tie(each.time, each.name); });
  trends = find_trends(results, least_decline);
  LatestOutcomes latest = latest_outcomes(results);
  compare_latest_settings(results, latest);
  for (const Trend& trend : trends.all) {
    const std::string host = trend.component.is_group ? "" : trend.component.host;
    if (trend.declines) {
      warn_unless_known(latest, {host, "trend", Grade::kWarn, trends.describe(trend)}, trend.results.back());
    } else if (trend.is_slow) {
      warn_unless_known(latest, {host, "peers", Grade::kWarn, trends.describe_gap(trend)}, trend.results.back());
    }
  }
  for (const auto& [key, entry] : latest) {
    const auto& [outcome, result] = outcomes.emplace_back(entry);
    if (outcome.host.empty()) continue;
    if (nodes.empty() || nodes.back().host != outcome.host) nodes.push_back({outcome.host});
    NodeState& node = nodes.back();
    node.latest_result = std::max(node.latest_result, result);
    node.declines = node.declines || outcome.test == "trend";
    if (outcome.grade > node.grade) {
      node.grade = outcome.grade;
      node.reason = outcome.test + ": " + outcome.message;
      node.reason_result = result;
    }
    if (node.grade == Grade::kPass) node.reason_result = node.latest_result;
  }
}

std::vector<Fleet::BadNodes> Fleet::bad_nodes() const {
  std::vector<BadNodes> lists = {{"Failed", {}}, {"With warnings", {}}, {"Declining", {}}};
  for (const NodeState& node : nodes) {
    if (node.grade != Grade::kPass) lists[node.grade == Grade::kFail ? 0 : 1].hosts.push_back(node.host);
    if (node.declines) lists[2].hosts.push_back(node.host);
  }
  std::erase_if(lists, [](const BadNodes& list) { return list.hosts.empty(); });
  return lists;
}

// Each row is an array, whose columns src/report/page/fleet.js names.
Json Fleet::to_json() const {
  Json json = Json::object();
  json["results"] = results.size();
  json["dates"] = Json::array({results.front().started, results.back().started});
  for (const char* key : {"nodes", "problems", "lists"}) json[key] = Json::array();
  for (const NodeState& node : nodes) {
    json["nodes"].push_back(Json::array({node.host, grade_name(node.grade), node.reason,
                                         results[node.reason_result].name, results[node.latest_result].started}));
  }
  for (const auto& [outcome, result] : outcomes) {
    if (!outcome.host.empty() || outcome.grade == Grade::kPass) continue;
    json["problems"].push_back(Json::array({"", grade_name(outcome.grade), outcome.test + ": " + outcome.message,
                                            results[result].name, results[result].started}));
  }
  for (const BadNodes& list : bad_nodes())
    json["lists"].push_back(Json::array({list.title, list.hosts.size(), host_list(list.hosts)}));
  add_trends(*this, json);
  return json;
}

}  // namespace assay::report
