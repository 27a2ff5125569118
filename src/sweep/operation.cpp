#include "sweep/operation.hpp"

#include <algorithm>

namespace assay::sweep {
namespace {

using enum Collective;

bool sends_blocks(Collective c) { return c == kReduceScatter || c == kScatter || c == kAllToAll; }

bool receives_blocks(Collective c) { return c == kAllGather || c == kGather || c == kAllToAll; }

bool has_blocks(Collective c) { return sends_blocks(c) || receives_blocks(c); }

}  // namespace

const char* name_of(Collective collective) { return kCollectiveNames.at(static_cast<std::size_t>(collective)); }

const char* name_of(DataType type) { return kTypeNames.at(static_cast<std::size_t>(type)); }

bool reduces(Collective collective) {
  return collective == kAllReduce || collective == kReduce || collective == kReduceScatter;
}

bool has_root(Collective collective) {
  return collective == kBroadcast || collective == kReduce || collective == kGather || collective == kScatter;
}

void Operation::resize(std::int64_t size_bytes) {
  count = (has_blocks(collective) ? size_bytes / ranks / 16 * 16 : size_bytes) / size_of(type);
}

std::int64_t Operation::send_count() const { return sends_blocks(collective) ? count * ranks : count; }

std::int64_t Operation::receive_count() const { return receives_blocks(collective) ? count * ranks : count; }

std::int64_t Operation::bytes() const { return std::max(send_count(), receive_count()) * size_of(type); }

double Operation::bus_factor() const {
  const double others = (ranks - 1.0) / ranks;
  if (collective == kAllReduce) return 2 * others;
  return has_blocks(collective) ? others : 1;
}

const char* Operation::op_name() const {
  return reduces(collective) ? kOpNames.at(static_cast<std::size_t>(op)) : "none";
}

bool Operation::is_checkable() const { return !in_place || (collective != kAllToAll && collective != kSendRecv); }

bool Operation::has_output() const { return rank == root || (collective != kReduce && collective != kGather); }

kernels::Origin Operation::origin() const {
  kernels::Origin from{.first_rank = 0,
                       .first_index = sends_blocks(collective) ? rank * count : 0,
                       .block = std::max<std::int64_t>(count, 1)};
  if (collective == kBroadcast || collective == kScatter) from.first_rank = root;
  if (collective == kSendRecv) from.first_rank = (rank + ranks - 1) % ranks;
  return from;
}

}  // namespace assay::sweep
