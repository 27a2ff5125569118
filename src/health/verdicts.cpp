#include <algorithm>

#include "health/check.hpp"

namespace assay::health {

std::vector<TestFinding> Report::findings() const {
  std::vector<TestFinding> all;
  for (const RankFacts& facts : rank_facts) {
    if (facts.device_error.empty()) continue;
    all.push_back({"device", {Verdict::kFail, Part::kGpu, {facts.placement.rank}, facts.device_error}});
  }
  for (const Verdict verdict : {Verdict::kFail, Verdict::kWarn}) {
    for (const TestResult& result : results) {
      for (const Finding& finding : result.findings) {
        if (finding.verdict == verdict) all.push_back({result.test->name, finding});
      }
    }
  }
  const auto is_load = [](const TestResult& result) { return *result.test->unit != '\0'; };
  const bool has_loads = std::ranges::any_of(results, is_load);
  const bool worked = std::ranges::any_of(
      results, [&](const TestResult& result) { return !result.tested.empty() && is_load(result) == has_loads; });
  if (!worked && (all.empty() || all.front().finding.verdict != Verdict::kFail)) {
    const Finding idle{finished ? Verdict::kFail : Verdict::kWarn, Part::kCluster, {}, "no test has done any work"};
    all.insert(all.begin(), {"work", idle});
  } else if (!finished && !open_ended) {
    all.push_back({"work", {Verdict::kWarn, Part::kCluster, {}, "the check has not finished"}});
  }
  return all;
}

Verdicts::Verdicts(const Report& report)
    : findings(report.findings()), gpus(report.rank_facts.size(), Verdict::kSkipped) {
  const auto raise = [&](int rank, Verdict verdict, bool gpu_too) {
    const auto node = static_cast<std::size_t>(report.rank_facts[rank].placement.node);
    nodes[node] = std::max(nodes[node], verdict);
    if (gpu_too) gpus[rank] = std::max(gpus[rank], verdict);
  };
  for (const RankFacts& facts : report.rank_facts) {
    if (facts.placement.node == std::ssize(nodes)) nodes.push_back(Verdict::kSkipped);
  }
  for (const TestResult& result : report.results) {
    for (const int rank : result.tested)
      raise(rank, Verdict::kPass, result.test->scope == Scope::kGpu || result.test->make != nullptr);
  }
  for (const auto& [test, finding] : findings) {
    overall = std::max(overall, finding.verdict);
    for (const int rank : finding.ranks) {
      // Either end of a link may be the bad one, or the switch between them.
      const Verdict verdict = finding.part == Part::kLink ? std::min(finding.verdict, Verdict::kWarn) : finding.verdict;
      raise(rank, verdict, finding.part == Part::kGpu || finding.part == Part::kLink);
    }
  }
}

}  // namespace assay::health
