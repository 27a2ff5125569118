// Keeps an output from replacing a file that the command also reads or writes.
#pragma once

#include <string>
#include <vector>

#include "cli/settings.hpp"

namespace assay::cli {

/// Throws InputError if a setting other than `option` names the file `path`. `what` names the output in the message.
void require_not_named(const std::string& what, const std::string& path, const Options& options,
                       const std::vector<Settings>& layers, const std::string& option = {});

}  // namespace assay::cli
