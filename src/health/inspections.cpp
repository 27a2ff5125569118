#include "health/inspections.hpp"

#include <algorithm>

#include "health/rules.hpp"

namespace assay::health {
namespace {

struct Opinion {
  std::string skipped;
  std::vector<Finding> findings;

  auto fields() { return std::tie(skipped, findings); }
};

/// Each rank judges its own GPU, unless `obstacle` says why it cannot.
void ask_each_rank(Bench& bench, TestResult& result, const std::string& obstacle, std::vector<Finding> findings) {
  Opinion own{obstacle, std::move(findings)};
  if (!bench.inventory().has_gpu) own.skipped = "there is no GPU";
  std::vector<Opinion> all = bench.world().all_gather_value(own);
  for (int rank = 0; rank < std::ssize(all); ++rank) {
    (all[rank].skipped.empty() ? result.tested : result.skipped[all[rank].skipped]).push_back(rank);
    for (Finding& finding : all[rank].findings) {
      finding.ranks = {rank};
      result.findings.push_back(std::move(finding));
    }
  }
}

}  // namespace

void inspect_gpu_counts(Bench& bench, TestResult& result) {
  for (const Subject& subject : bench.subjects()) result.tested.push_back(subject.place.rank);
  result.findings = judge_gpu_counts(bench.subjects(), bench.world().device_choice(), bench.plan().limits);
}

void inspect_state(Bench& bench, TestResult& result) {
  const std::string& obstacle = bench.telemetry().why_unavailable();
  std::vector<Finding> findings = judge_state(bench.inventory());
  if (bench.inventory().has_gpu && !obstacle.empty()) {
    findings.push_back({Verdict::kWarn, Part::kGpu, {}, "its state and sensors cannot be read: " + obstacle});
  }
  ask_each_rank(bench, result, obstacle, std::move(findings));
  std::ranges::move(judge_wiring(bench.subjects()), std::back_inserter(result.findings));
}

void inspect_pcie(Bench& bench, TestResult& result) {
  const device::GpuFacts& gpu = bench.inventory().gpu;
  ask_each_rank(bench, result, gpu.pcie_width.known() ? gpu.pcie_max_width.why_not : gpu.pcie_width.why_not,
                judge_pcie(bench.inventory(), bench.readings(), bench.was_loaded()));
}

void inspect_sensors(Bench& bench, TestResult& result) {
  const Inventory& start = bench.inventory();
  const device::GpuFacts now = bench.telemetry().facts();
  std::vector<Finding> findings = judge_sensors(start, now, bench.readings(), bench.plan().limits);
  const OtherProcesses others = find_others(now.processes, start.own_pids, start.own_on_card).value;
  if (others.count > start.others.value.count) bench.newcomers() = others;
  if (bench.newcomers().count > 0) {
    findings.push_back(
        {Verdict::kWarn, Part::kGpu, {}, "during the run it was used by " + describe(bench.newcomers())});
  }
  ask_each_rank(bench, result, bench.telemetry().why_unavailable(), std::move(findings));
}

}  // namespace assay::health
