#include <algorithm>

#include "health/check.hpp"

namespace assay::health {

std::vector<Charge> Report::charges() const {
  std::vector<Charge> all;
  for (const Subject& subject : subjects) {
    if (subject.device_error.empty()) continue;
    all.push_back({"device", {Verdict::kFail, Part::kGpu, {subject.place.rank}, subject.device_error}});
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

Verdicts::Verdicts(const Report& report) : charges(report.charges()), gpus(report.subjects.size(), Verdict::kSkipped) {
  const auto raise = [&](int rank, Verdict verdict, bool gpu_too) {
    const auto node = static_cast<std::size_t>(report.subjects[rank].place.node);
    nodes[node] = std::max(nodes[node], verdict);
    if (gpu_too) gpus[rank] = std::max(gpus[rank], verdict);
  };
  for (const Subject& subject : report.subjects) {
    if (subject.place.node == std::ssize(nodes)) nodes.push_back(Verdict::kSkipped);
  }
  for (const TestResult& result : report.results) {
    for (const int rank : result.tested)
      raise(rank, Verdict::kPass, result.test->scope == Scope::kGpu || result.test->make != nullptr);
  }
  for (const auto& [test, finding] : charges) {
    overall = std::max(overall, finding.verdict);
    for (const int rank : finding.ranks) {
      // Either end of a link may be the bad one, or the switch between them.
      const Verdict verdict = finding.part == Part::kLink ? std::min(finding.verdict, Verdict::kWarn) : finding.verdict;
      raise(rank, verdict, finding.part == Part::kGpu || finding.part == Part::kLink);
    }
  }
}

}  // namespace assay::health
