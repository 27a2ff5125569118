// The implementations of Collectives.
#pragma once

#include <memory>
#include <string>

#include "cluster/collectives.hpp"

namespace assay::cluster {

class HostGroup;

/// A group of one, on either backend: every operation is a copy.
std::unique_ptr<Collectives> make_solo_collectives();

std::unique_ptr<Collectives> make_mpi_collectives(std::unique_ptr<HostGroup> group);

/// On the calling thread's current GPU.
std::unique_ptr<Collectives> make_nccl_collectives(const HostGroup& group);

/// Of the library in use, such as "2.28.3".
std::string nccl_version();

/// What has gone wrong in the background of any communicator, such as a broken connection; empty if nothing has. For
/// any thread: it reads NCCL's flags and does not call CUDA.
std::string nccl_background_error();

/// Ends the kernels of all communicators, whose later calls throw. May block, so call it from a spare thread.
void abort_nccl();

}  // namespace assay::cluster
