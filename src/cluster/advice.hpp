// Recognises launches that will run, but not as fast as the hardware could.
#pragma once

#include <string>
#include <vector>

#include "cluster/placement.hpp"

namespace assay::cluster {

/// One sentence or two for each misconfiguration: what it is, where, what it costs and how to fix it.
std::vector<std::string> launch_advice(const std::vector<RankInfo>& ranks);

}  // namespace assay::cluster
