#include "report/fleet/trend.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

namespace assay::report {
namespace {

constexpr std::ptrdiff_t kLeastPoints = 4;

/// The recent level is the median of the last three values. The earlier one is the best median of a block of those
/// before them, so that neither one odd value nor a rise in between hides a decline.
void set_levels(Trend& trend) {
  const std::vector<double>& values = trend.values;
  const std::ptrdiff_t count = std::ssize(values);
  const std::ptrdiff_t before = count - std::min<std::ptrdiff_t>(3, count / 2);
  const std::ptrdiff_t block = std::min(std::max<std::ptrdiff_t>(3, count / 10), before);
  trend.recent = before == count ? values.back() : median_of({values.begin() + before, values.end()});
  if (count - before == 2) trend.recent = std::max(values[before], values.back());
  for (std::ptrdiff_t first = 0; first + block <= before; first += block)
    trend.earlier = std::max(trend.earlier, median_of({values.begin() + first, values.begin() + first + block}));
}

/// By metric, the relative scatter σ from one result to the next. Second differences do not see a steady slope, and for
/// normal noise the median of their size is 0.6745 √6 σ. The largest two are left out, since one step makes two.
std::vector<double> scatter_of(const Trends& trends) {
  std::vector<std::vector<double>> differences(trends.metrics.size());
  for (const Trend& trend : trends.all) {
    const std::vector<double>& v = trend.values;
    for (std::size_t i = 2; i < v.size(); ++i)
      differences[trend.metric].push_back(std::abs(v[i] - 2 * v[i - 1] + v[i - 2]) / v[i - 1]);
  }
  std::vector<double> scatter;
  scatter.reserve(differences.size());
  for (std::vector<double>& each : differences) {
    for (int n = 0; n < 2 && each.size() > 1; ++n) each.erase(std::ranges::max_element(each));
    scatter.push_back(each.empty() ? 0 : median_of(std::move(each)) / 1.652);
  }
  return scatter;
}

/// A repair counts at once.
double highest_now(const Trend& trend) { return std::max(trend.recent, trend.values.back()); }

/// For normal noise the median deviation from the median is 0.6745 σ.
void find_slow_parts(std::span<const Digest> results, double least_gap, Trends& trends) {
  constexpr std::size_t kLeastNodes = 3;
  std::vector<std::vector<Trend*>> by_metric(trends.metrics.size());
  for (Trend& trend : trends.all) by_metric[trend.metric].push_back(&trend);
  for (const std::vector<Trend*>& parts : by_metric) {
    std::set<std::string> hosts;
    for (const Trend* part : parts) hosts.insert(part->component.host);
    if (hosts.size() < kLeastNodes) continue;
    std::vector<double> levels(parts.size());
    std::ranges::transform(parts, levels.begin(), &Trend::recent);
    const double median = median_of(levels);
    for (double& level : levels) level = std::abs(level / median - 1);
    const double by_spread = std::min(4 * median_of(levels) / 0.6745, 0.5);
    for (Trend* part : parts) {
      if (part->tolerance_factor == 0) continue;
      const double gap = std::max(least_gap * part->tolerance_factor, by_spread);
      part->of_fleet = median;
      part->is_slow = highest_now(*part) < (1 - gap) * median && !results[part->results.back()].covers_several_nodes();
    }
  }
}

int index_of_metric(std::vector<Metric>& metrics, const Metric& metric) {
  const auto index =
      std::ranges::find_if(metrics, [&](const Metric& each) { return each.is_like(metric); }) - metrics.begin();
  if (index == std::ssize(metrics)) metrics.push_back(metric);
  return static_cast<int>(index);
}

Trends collect_trends(std::span<const Digest> results) {
  Trends trends;
  std::map<std::pair<std::string, std::string>, std::map<int, Trend>> by_place;
  for (int at = 0; at < std::ssize(results); ++at) {
    const Digest& result = results[at];
    if (result.rates.empty()) continue;
    std::vector<int> metrics;
    std::vector<std::map<int, Trend>*> places;
    metrics.reserve(result.metrics.size());
    places.reserve(result.components.size());
    for (const Metric& metric : result.metrics) metrics.push_back(index_of_metric(trends.metrics, metric));
    for (const Component& component : result.components) {
      std::map<int, Trend>& own = *places.emplace_back(&by_place[component.place()]);
      if (!own.empty() && own.begin()->second.component.uuid != component.uuid) own.clear();
    }
    for (const Rate& rate : result.rates) {
      Trend& trend = (*places[rate.component])[metrics[rate.metric]];
      trend.metric = metrics[rate.metric];
      trend.component = result.components[rate.component];
      trend.tolerance_factor = rate.tolerance_factor;
      trend.results.push_back(at);
      trend.values.push_back(rate.value);
    }
  }
  for (auto& [place, own] : by_place) {
    for (auto& [metric, trend] : own) trends.all.push_back(std::move(trend));
  }
  return trends;
}

}  // namespace

Trends find_trends(std::span<const Digest> results, double least_decline) {
  Trends trends = collect_trends(results);
  const std::vector<double> scatter = scatter_of(trends);
  for (Trend& trend : trends.all) {
    set_levels(trend);
    const double limit = std::max(least_decline, std::min(4 * scatter[trend.metric], 0.3));
    trend.declines = std::ssize(trend.values) >= kLeastPoints && highest_now(trend) < (1 - limit) * trend.earlier;
  }
  find_slow_parts(results, 2 * least_decline, trends);
  std::ranges::sort(trends.all, {}, [](const Trend& trend) { return trend.declines ? trend.change() : 0; });
  return trends;
}

std::string Trends::describe(const Trend& trend) const {
  const Metric& metric = metrics[trend.metric];
  return fmt::format("{}: {} fell by {:.0f}%, from {} to {} {}", trend.component.name(), metric.test,
                     -100 * trend.change(), rate_text(trend.earlier), rate_text(trend.recent), metric.unit);
}

std::string Trends::describe_gap(const Trend& trend) const {
  const Metric& metric = metrics[trend.metric];
  return fmt::format("{}: {} gives {} {}, where the fleet's median is {}", trend.component.name(), metric.test,
                     rate_text(trend.recent), metric.unit, rate_text(trend.of_fleet));
}

std::string rate_text(double value) {
  return value >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

}  // namespace assay::report
