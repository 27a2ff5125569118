#pragma once

#include <functional>
#include <memory>

#include "cli/command.hpp"

namespace assay::cli {

using OpenCollectives = std::function<std::unique_ptr<cluster::Collectives>(cluster::World&)>;

/// `assay nccl` on the collectives that `open` returns, which span the world.
std::unique_ptr<Command> make_nccl_command_on(OpenCollectives open);

}  // namespace assay::cli
