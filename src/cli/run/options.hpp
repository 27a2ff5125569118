// Where the options of a plan's step come from.
#pragma once

#include <filesystem>
#include <memory>

#include "cli/command.hpp"
#include "cli/run/plan.hpp"

namespace assay::cli {

/// Throws InputError for a step's key that stands above the sections.
void check_launch_keys(const Plan& plan);

/// Collective. The step's command with its options set: its own default_step(), then the plan, then its section of
/// --config. Its files go to `own_folder`, and {dir} in a value stands for `run_folder`. Throws InputError.
std::unique_ptr<Command> configure_step(const PlanStep& step, Context& context, const std::filesystem::path& own_folder,
                                        const std::filesystem::path& run_folder);

}  // namespace assay::cli
