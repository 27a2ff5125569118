#pragma once

#include "cli/command.hpp"

namespace assay::cli {

/// Collective. Prints what is known of each GPU and node, and adds it to the result as `inventory`.
void report_inventory(Context& context);

}  // namespace assay::cli
