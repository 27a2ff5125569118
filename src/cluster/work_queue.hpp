// Items 0 to total - 1, handed out in order to whichever rank asks first.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "cluster/control.hpp"

namespace assay::cluster {

class World;

/// One queue at a time. While it lives, signals request a stop instead of ending the job, and they go on doing so
/// afterwards so that the workload can save its state.
class WorkQueue {
 public:
  /// Collective; rank 0's `total` counts. `on_progress` runs on rank 0's control thread about once a second, also while
  /// rank 0 computes or waits, and must be quick.
  WorkQueue(World& world, std::int64_t total, std::function<void(const QueueProgress&)> on_progress = {});
  ~WorkQueue();
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;

  /// Up to `wanted` items, and fewer near the end, so that all ranks finish together. Always empty once the items have
  /// run out or a stop was requested. Takes about a millisecond.
  [[nodiscard]] Range take(std::int64_t wanted);

  /// Counts items as finished by this rank, `failed` of them without success.
  void finish(std::int64_t count, std::int64_t failed = 0);

  /// Tells rank 0 how far this rank's long item has come. An empty note withdraws the last one.
  void note(std::string text);

  /// Collective. Sleeps until every rank has called it, and returns the final counts on all.
  QueueProgress close();

 private:
  World& world_;
  QueueProgress own_;
  std::string note_;
  bool drained_ = false;
};

}  // namespace assay::cluster
