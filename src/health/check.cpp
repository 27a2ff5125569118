#include "health/check.hpp"

#include <algorithm>

#include "device/stopwatch.hpp"

namespace assay::health {
namespace {

constexpr double kSecondsOnCpu = 0.02;

/// The slow ones, in rounds that can be measured at once.
std::vector<std::vector<int>> suspects_of(const TestResult& result, const std::vector<Subject>& subjects) {
  std::vector<std::vector<int>> rounds;
  std::map<int, std::size_t> in_node;
  for (const Figure& figure : result.figures) {
    if (!figure.slow) continue;
    const std::size_t round = result.test->shares_bus ? in_node[subjects[figure.rank].place.node]++ : 0;
    rounds.resize(std::max(rounds.size(), round + 1));
    rounds[round].push_back(figure.rank);
  }
  return rounds;
}

TestResult measure_with_care(Bench& bench, const Test& test) {
  const bool quick = bench.plan().mode == Mode::kQuick;
  const int most_measurements = quick ? 3 : 2;
  double seconds = quick ? test.quick_seconds : test.deep_seconds;
  if (!bench.on_gpus()) seconds = quick ? kSecondsOnCpu : 5 * kSecondsOnCpu;
  std::vector<Measurement> totals = bench.measure(test, seconds);
  for (int measurements = 1;; ++measurements) {
    TestResult result = judge(test, totals, bench.court());
    const auto rounds = suspects_of(result, bench.subjects());
    if (rounds.empty() || measurements == most_measurements) return result;
    for (const std::vector<int>& suspects : rounds) absorb(totals, bench.measure(test, seconds, &suspects));
  }
}

}  // namespace

Report run_check(cluster::World& world, const Plan& plan, const OnReport& on_report) {
  const Stopwatch clock;
  Bench bench(world, plan);
  Report report;
  report.subjects = bench.subjects();
  for (const Test* test : plan.tests) {
    if (on_report) on_report(report);
    world.control().set_phase(std::string("check: ") + test->name);
    const Stopwatch stopwatch;
    report.results.push_back(test->make == nullptr ? bench.inspect(*test) : measure_with_care(bench, *test));
    report.results.back().seconds = stopwatch.seconds();
    report.readings = bench.gather_readings();
    report.seconds = clock.seconds();
  }
  report.finished = true;
  return report;
}

}  // namespace assay::health
