#include "health/check.hpp"

#include <algorithm>

#include "base/stopwatch.hpp"

namespace assay::health {
namespace {

constexpr double kSecondsOnCpu = 0.02;

/// The slow ones with a try left, which this takes, in rounds that can be measured at once.
std::vector<std::vector<int>> call_suspects(const TestResult& result, const std::vector<Subject>& subjects,
                                            std::vector<int>& tries_left) {
  std::vector<std::vector<int>> rounds;
  std::map<int, std::size_t> in_node;
  for (const Figure& figure : result.figures) {
    if (!figure.slow || tries_left[figure.rank] == 0) continue;
    --tries_left[figure.rank];
    const std::size_t round = result.test->shares_bus ? in_node[subjects[figure.rank].place.node]++ : 0;
    rounds.resize(std::max(rounds.size(), round + 1));
    rounds[round].push_back(figure.rank);
  }
  return rounds;
}

TestResult run_load(Bench& bench, const Test& test) {
  const bool quick = bench.plan().mode == Mode::kQuick;
  double seconds = quick ? test.quick_seconds : test.deep_seconds;
  if (!bench.on_gpus()) seconds = quick ? kSecondsOnCpu : 5 * kSecondsOnCpu;
  return measure_with_care(test, bench.court(), quick ? 2 : 1,
                           [&](const std::vector<int>* chosen) { return bench.measure(test, seconds, chosen); });
}

}  // namespace

// A second measurement can raise the peers' median and so make new suspects. Hence each part has tries of its own.
TestResult measure_with_care(const Test& test, const Court& court, int more_tries, const Measure& measure) {
  std::vector<Measurement> totals = measure(nullptr);
  std::vector<int> tries_left(totals.size(), more_tries);
  for (;;) {
    TestResult result = judge(test, totals, court);
    const auto rounds = call_suspects(result, court.subjects, tries_left);
    if (rounds.empty()) return result;
    for (const std::vector<int>& suspects : rounds) absorb(totals, measure(&suspects));
  }
}

Report run_check(cluster::World& world, const Plan& plan, const OnReport& on_report) {
  const Stopwatch clock;
  Bench bench(world, plan);
  Report report;
  report.subjects = bench.subjects();
  for (const Test* test : plan.tests) {
    if (on_report) on_report(report);
    world.control().set_phase(std::string("check: ") + test->name);
    const Stopwatch stopwatch;
    report.results.push_back(test->make == nullptr ? bench.inspect(*test) : run_load(bench, *test));
    report.results.back().seconds = stopwatch.seconds();
    report.readings = bench.gather_readings();
    report.seconds = clock.seconds();
  }
  report.finished = true;
  return report;
}

}  // namespace assay::health
