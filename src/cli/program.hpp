// From the command line to the exit code.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace assay::cli {

/// `arguments` starts with the name that the program was started under. `find` looks a command up by its name.
int run_program(const std::vector<std::string>& arguments,
                const std::function<const CommandEntry*(const std::string&)>& find = find_command);

/// Collective. Runs a prepared command and returns the worst status of all ranks.
report::Status run_command(const std::string& name, Command& command, Context& context);

}  // namespace assay::cli
