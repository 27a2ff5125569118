#include "health/measurement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "device/specification.hpp"
#include "sweep/statistics.hpp"

namespace assay::health {
namespace {

Finding against(const TestResult& result, int rank, const Court& court, Verdict verdict, std::string message) {
  const Scope scope = result.test->scope;
  if (scope == Scope::kGpu) return {verdict, Part::kGpu, {rank}, std::move(message)};
  Finding finding{verdict, scope == Scope::kNode ? Part::kNode : Part::kCluster, {}, std::move(message)};
  for (const Subject& each : court.subjects) {
    if (scope == Scope::kNode && each.place.node == court.subjects[rank].place.node) {
      finding.ranks.push_back(each.place.rank);
    }
  }
  return finding;
}

void convict(TestResult& result, Figure& figure, const Court& court, Verdict verdict, std::string message) {
  figure.verdict = std::max(figure.verdict, verdict);
  result.findings.push_back(against(result, figure.rank, court, verdict, std::move(message)));
}

void record_outcomes(TestResult& result, const std::vector<Measurement>& measurements, const Court& court) {
  std::vector<bool> wrong_group(measurements.size());
  for (int rank = 0; rank < std::ssize(measurements); ++rank) {
    const Measurement& own = measurements[rank];
    if (!own.error.empty()) result.findings.push_back({Verdict::kFail, Part::kGpu, {rank}, own.error});
    if (own.short_of_memory) {
      result.findings.push_back({Verdict::kWarn, Part::kGpu, {rank}, "too little memory is free for this test"});
    }
    if (!own.fault.empty() && !wrong_group[own.leader]) {
      wrong_group[own.leader] = true;
      result.findings.push_back(against(result, rank, court, Verdict::kFail, own.fault));
    }
    if (own.timed_steps > 0) {
      result.tested.push_back(rank);
    } else if (own.error.empty() && own.fault.empty()) {
      result.skipped[own.skipped].push_back(rank);
    }
  }
  for (const int rank : result.tested) {
    const Measurement& own = measurements[rank];
    if (own.leader != rank) continue;
    Figure& figure = result.figures.emplace_back();
    figure.rank = rank;
    figure.value = own.rate;
    figure.measurements = own.repeats;
    figure.shape = own.shape;
    if (wrong_group[rank] || !own.error.empty()) figure.verdict = Verdict::kFail;
  }
}

/// Of the ascending `rates` without the one at `own`, so that of two GPUs the slow one meets the fast one.
double median_of_others(const std::vector<double>& rates, std::size_t own) {
  const auto other = [&](std::size_t i) { return rates[i < own ? i : i + 1]; };
  const std::size_t others = rates.size() - 1;
  return others == 0 ? kUnknown : (other((others - 1) / 2) + other(others / 2)) / 2;
}

void rank_among_peers(const std::vector<Figure*>& peers) {
  std::vector<double> rates;
  for (const Figure* figure : peers) {
    if (std::isfinite(figure->value)) rates.push_back(figure->value);
  }
  std::ranges::sort(rates);
  for (Figure* figure : peers) {
    if (!std::isfinite(figure->value)) continue;
    const auto equal = std::ranges::equal_range(rates, figure->value);
    figure->place = 1 + static_cast<int>(rates.end() - equal.end());
    figure->peer_median = median_of_others(rates, equal.begin() - rates.begin());
  }
}

void compare_bits(TestResult& result, const std::vector<Figure*>& peers, const std::vector<Measurement>& measurements,
                  const Court& court) {
  std::map<std::uint64_t, std::vector<Figure*>> camps;
  std::size_t voters = 0;
  for (Figure* figure : peers) {
    const Measurement& own = measurements[figure->rank];
    if (!own.hash || !own.fault.empty()) continue;
    camps[*own.hash].push_back(figure);
    ++voters;
  }
  std::size_t largest = 0;
  for (const auto& [hash, camp] : camps) largest = std::max(largest, camp.size());
  const bool has_majority = 2 * largest > voters;
  for (const auto& [hash, camp] : camps) {
    if (has_majority && camp.size() == largest) continue;
    for (Figure* figure : camp) {
      convict(result, *figure, court, Verdict::kFail,
              has_majority ? fmt::format("its bits differ from those on which {} peers agree", largest)
                           : "its bits differ from a peer's, and no majority tells which is right");
    }
  }
}

/// The part's own earlier figure, or else the median of its like.
double find_baseline(const TestResult& result, const Figure& figure, const Court& court) {
  const device::Properties& device = court.subjects[figure.rank].place.device;
  const auto sizes = [](std::string_view shape) { return shape.substr(0, shape.find(',')); };  // Without versions.
  std::vector<double> alike;
  const std::string test = result.test->name;
  for (const Precedent& each : std::ranges::equal_range(court.limits.baseline, test, {}, &Precedent::test)) {
    if (each.model != device.name || sizes(each.shape) != sizes(figure.shape)) continue;
    if (!each.uuid.empty() && each.uuid == device.uuid) return each.value;
    alike.push_back(each.value);
  }
  return alike.empty() ? kUnknown : sweep::percentile(alike, 0.5);
}

void set_floor(const TestResult& result, Figure& figure, int ranks, const Court& court) {
  const Test& test = *result.test;
  const Subject& subject = court.subjects[figure.rank];
  const std::string& model = subject.place.device.name;
  if (subject.timed && test.target != nullptr) figure.target = test.target(subject, ranks, court.held);
  if (!court.crowded) figure.floor = court.limits.floor * figure.target.expected;
  if (test.scatter > 0) figure.baseline = find_baseline(result, figure, court);
  if (!std::isnan(figure.baseline)) {
    figure.target.expected = figure.baseline;
    figure.floor = std::max(1 - test.scatter * court.limits.tolerance, 0.0) * figure.baseline;
  }
  if (const auto given = court.limits.least.find(test.name); given != court.limits.least.end()) {
    figure.floor = given->second;
  }
  if (test.scatter > 0 && std::isnan(figure.baseline) && !court.limits.baseline.empty()) {
    figure.note = "the baseline has no passing figure of this test, size and model";
  }
  if (test.scatter == 0 || !std::isnan(figure.floor)) return;
  if (!subject.timed) {
    figure.note =
        subject.place.device.uuid.empty() ? "speed is not judged on the CPU" : "speed is not judged on a shared GPU";
  } else if (device::find_specification(model) == nullptr) {
    figure.note = fmt::format("{} is an unknown model: it is judged by its peers only", model);
  }
}

void judge_rate(TestResult& result, Figure& figure, double median_step, const Court& court) {
  constexpr double kSteady = 0.7;  // The power limit alone takes a sixth off a burst.
  const Test& test = *result.test;
  const auto slow = [&](Verdict verdict, const std::string& why) {
    figure.slow = true;
    convict(result, figure, court, verdict, fmt::format("{} {} is {}", format_rate(figure.value), test.unit, why));
  };
  if (!std::isfinite(figure.value) || figure.value <= 0) return slow(Verdict::kFail, "no rate");
  if (figure.value < figure.floor) {
    const char* source = std::isnan(figure.baseline) ? "expected" : "baseline";
    const std::string beside = fmt::format(" ({} {})", source, format_rate(figure.target.expected));
    return slow(Verdict::kFail,
                "below the floor of " + format_rate(figure.floor) + (std::isnan(figure.target.expected) ? "" : beside));
  }
  if (test.scatter == 0 || court.crowded || !court.subjects[figure.rank].timed) return;
  const double shortfall = 1 - figure.value / figure.peer_median;
  const bool fails = shortfall > test.scatter * court.limits.tolerance;
  if (fails || shortfall > test.scatter * court.limits.warn_tolerance) {
    slow(fails ? Verdict::kFail : Verdict::kWarn,
         fmt::format("{:.0f}% below its peers' median of {}", 100 * shortfall, format_rate(figure.peer_median)));
  } else if (test.scope == Scope::kGpu && !test.shares_bus && median_step < kSteady * figure.value) {
    slow(Verdict::kWarn,
         fmt::format("its best step, but the median is {}: something interrupts it", format_rate(median_step)));
  }
}

}  // namespace

void Measurement::absorb(const Measurement& later) {
  if (later.leader < 0) {
    if (leader < 0 && skipped.empty()) skipped = later.skipped;
    return;
  }
  if (fault.empty()) fault = later.fault;
  if (fault.empty() && hash && later.hash && shape == later.shape && hash != later.hash) {
    fault = "the same work gave different bits at another time";
  }
  if (error.empty()) error = later.error;
  short_of_memory = short_of_memory || later.short_of_memory;
  if (timed_steps == 0) {
    leader = later.leader;
    skipped = later.skipped;
    shape = later.shape;
    hash = later.hash;
  } else if (later.timed_steps > 0) {
    ++repeats;
  }
  timed_steps += later.timed_steps;
  rate = std::max(rate, later.rate);
  median_rate = std::fmax(median_rate, later.median_rate);
}

void absorb(std::vector<Measurement>& totals, const std::vector<Measurement>& later) {
  for (std::size_t rank = 0; rank < totals.size(); ++rank) totals[rank].absorb(later[rank]);
}

TestResult judge(const Test& test, const std::vector<Measurement>& measurements, const Court& court) {
  TestResult result{.test = &test};
  record_outcomes(result, measurements, court);
  std::map<std::string, std::vector<Figure*>> peers;
  for (Figure& figure : result.figures) {
    const Subject& subject = court.subjects[figure.rank];
    const device::Properties& device = subject.place.device;
    peers[fmt::format("{} {} {} {}", device.name, device.multiprocessors, subject.timed, figure.shape)].push_back(
        &figure);
  }
  for (const auto& [kind, figures] : peers) {
    rank_among_peers(figures);
    compare_bits(result, figures, measurements, court);
  }
  for (Figure& figure : result.figures) {
    const auto ranks =
        test.scope == Scope::kGpu ? 1 : std::ranges::count(measurements, figure.rank, &Measurement::leader);
    set_floor(result, figure, static_cast<int>(ranks), court);
    judge_rate(result, figure, measurements[figure.rank].median_rate, court);
  }
  return result;
}

// A cold card is fast, so the first turn is left out where there are enough.
void judge_drift(Figure& figure, TestResult& result, const Court& court) {
  constexpr std::size_t kEnoughTurns = 5;
  if (figure.timeline.size() < 2) return;
  const std::vector<double>& rates = figure.timeline.column(1);
  const bool enough = rates.size() >= kEnoughTurns;
  const auto first = rates.begin() + (enough ? 1 : 0);
  const std::ptrdiff_t quarter = std::max<std::ptrdiff_t>(std::ssize(rates) / 4, enough ? 2 : 1);
  const double start = sweep::percentile({first, first + quarter}, 0.5);
  const double end = sweep::percentile({rates.end() - quarter, rates.end()}, 0.51);
  figure.drift = end / start - 1;
  const double scatter = result.test->scatter;
  if (!enough || scatter == 0 || court.crowded || !court.subjects[figure.rank].timed) return;
  const bool fails = -figure.drift > scatter * court.limits.tolerance;
  if (!fails && -figure.drift <= scatter * court.limits.warn_tolerance) return;
  convict(result, figure, court, fails ? Verdict::kFail : Verdict::kWarn,
          fmt::format("it slowed by {:.0f}%, from {} to {} {}", -100 * figure.drift, format_rate(start),
                      format_rate(end), result.test->unit));
}

std::string format_rate(double value) {
  const bool has_digits = std::isfinite(value) && value > 0;
  return fmt::format("{:.{}f}", value,
                     has_digits ? std::clamp(2 - static_cast<int>(std::floor(std::log10(value))), 0, 9) : 0);
}

}  // namespace assay::health
