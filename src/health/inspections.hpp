// The tests of the table that are no loads. Each is collective.
#pragma once

#include "health/bench.hpp"

namespace assay::health {

void inspect_gpu_counts(Bench& bench, TestResult& result);
void inspect_state(Bench& bench, TestResult& result);
void inspect_pcie(Bench& bench, TestResult& result);
void inspect_sensors(Bench& bench, TestResult& result);

/// Copies between the GPUs of each node, and NCCL between pairs of ranks in and across nodes.
void inspect_peer_copies(Bench& bench, TestResult& result);
void inspect_pairs(Bench& bench, TestResult& result);

}  // namespace assay::health
