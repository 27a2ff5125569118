// Starting several ranks on this host for a user who has typed no mpirun.
#pragma once

#include <string>
#include <vector>

#include "cluster/control.hpp"

namespace assay::cli {

/// Whether mpirun, or srun with MPI or with several tasks, has started this process.
bool started_by_launcher();

/// Runs this program again with `arguments` on `ranks` ranks, and returns their exit code. A request to stop is passed
/// on to them, and they end if this process does.
int launch_ranks(int ranks, const std::vector<std::string>& arguments, cluster::Control& control);

}  // namespace assay::cli
