// NCCL_TESTS_SPLIT, which runs a sweep in several groups of ranks side by side.
#pragma once

#include <string>
#include <vector>

namespace assay::sweep {

/// The group of each rank under a rule such as "MOD 8", "DIV 8", "AND 0x7" or "|0b111"; all 0 for an empty rule.
/// Throws InputError.
std::vector<int> split_colors(const std::string& rule, int ranks);

}  // namespace assay::sweep
