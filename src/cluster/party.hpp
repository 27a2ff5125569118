// Some of the ranks as a world of their own, whose work may fail on one of them without ending the job.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "cluster/world.hpp"

namespace assay::cluster {

/// Ends the work of the ranks that are not at fault. Its text is empty, or NCCL's own if a transfer failed.
class Abandoned : public RunError {
 public:
  using RunError::RunError;
};

class Party {
 public:
  /// Collective over `whole`. The ranks that pass the same `color`; null for a negative one.
  static std::unique_ptr<Party> join(World& whole, int color);

  Party(World& whole, std::unique_ptr<HostGroup> group);
  ~Party();
  Party(const Party&) = delete;
  Party& operator=(const Party&) = delete;

  /// Its ranks and nodes are numbered from 0. It has the device and the control thread of the whole.
  [[nodiscard]] World& world() { return world_; }

  /// The number in the whole of each of its ranks.
  [[nodiscard]] const std::vector<int>& members() const { return members_; }

  /// Collective over the party. If `work` throws on a rank, the others leave theirs with Abandoned, whether they wait
  /// in the world's collectives or in NCCL's, and that rank gets its exception back. The party is then of no more use.
  void attempt(const std::function<void()>& work);

  /// Aborts this process's NCCL communicators. After a failure every rank must, since a regular shutdown would wait
  /// for the rank that failed.
  static void abort_collectives();

  /// While true, NCCL's background errors are an attempt's business and do not end the job.
  static bool is_attempting();

 private:
  World world_;
  std::vector<int> members_;
  std::unique_ptr<HostGroup> alarms_;
};

}  // namespace assay::cluster
