// A made-up fleet with its measurements, and findings as text.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "health/rules.hpp"
#include "tests/support/machine.hpp"

namespace assay::health {

inline const std::string kH100 = "NVIDIA H100 80GB HBM3";

inline const health::Test& row(const std::string& name) { return *std::ranges::find(all_tests(), name, &Test::name); }

/// "FAIL 3: message" for each, with the ranks.
inline std::string told(const std::vector<Finding>& findings) {
  std::string text;
  for (const Finding& each : findings) {
    text += (each.verdict == Verdict::kFail ? "FAIL " : "WARN ") + cluster::format_ranges(each.ranks) + ": " +
            each.message + '\n';
  }
  return text;
}

/// Nodes of four GPUs, which all multiply at 750 TFLOPS and agree on the bits.
struct Fleet {
  explicit Fleet(int nodes, const std::string& model = kH100, int gpus = 4) {
    for (const cluster::RankInfo& rank : test::healthy_cluster(nodes, gpus)) {
      RankFacts& facts = rank_facts.emplace_back();
      facts.placement = rank;
      facts.placement.device.name = facts.gpu_model = model;
      facts.ranks_in_node = gpus;
      facts.nodes = nodes;
      facts.timed = true;
      Measurement& own = measured.emplace_back();
      own.leader = rank.rank;
      own.timed_steps = 5;
      own.rate = 750;
      own.hash = 42;
    }
  }

  void slow_all_to(double rate) {
    for (Measurement& each : measured) each.rate = rate;
  }
  [[nodiscard]] TestResult judged(const char* name = "gemm-fp16") const {
    return judge(row(name), measured, {rank_facts, limits});
  }
  [[nodiscard]] std::string findings() const { return told(judged().findings); }
  [[nodiscard]] std::string counts(const char* device = "auto") const {
    return told(judge_gpu_counts(rank_facts, cluster::parse_device_choice(device), limits));
  }

  std::vector<RankFacts> rank_facts;
  std::vector<Measurement> measured;
  Limits limits;
};

}  // namespace assay::health
