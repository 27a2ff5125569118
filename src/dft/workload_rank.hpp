// One rank's part in the DFT workload.
#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <thread>

#include "cluster/work_queue.hpp"
#include "dft/workload.hpp"
#include "dft/workload_scribe.hpp"

namespace assay::dft {

/// Seconds between laps.
class Stopwatch {
 public:
  double lap() {
    const auto before = std::exchange(last_, WorkloadOptions::Clock::now());
    return std::chrono::duration<double>(last_ - before).count();
  }

 private:
  WorkloadOptions::Clock::time_point last_ = WorkloadOptions::Clock::now();
};

/// Draws tasks from the queue and hands them to an evaluator as it asks.
class Feeder {
 public:
  Feeder(cluster::WorkQueue& queue, const dataset::WorkFolder& folder, std::int64_t tasks, int ranks);

  /// `resident` is the number of molecules that the evaluator holds. Returns how many it was given.
  std::int64_t feed(Evaluator& evaluator, Scribe& scribe, std::int64_t resident);

 private:
  void draw(std::int64_t needed);

  cluster::WorkQueue* queue_;
  dataset::TaskList list_;
  std::int64_t tasks_;
  int ranks_;
  std::int64_t undrawn_;  ///< By any rank, as of this rank's last draw.
  std::deque<dataset::Task> reserve_;
};

/// A thread for what cannot wait for a step to end: taking the journal to the disk, the time limit, and ending the job
/// when a step outlasts a request to stop. The scribe has had that time for the last finished molecules.
class Caretaker {
 public:
  Caretaker(cluster::Control& control, dataset::Journal& journal, const WorkloadOptions& options);

  /// Throws what the thread met, such as a full disk.
  void check() const;

  /// Ends the thread, then as check().
  void dismiss();

 private:
  void watch(const std::stop_token& dismissed);

  cluster::Control* control_;
  dataset::Journal* journal_;
  const WorkloadOptions* options_;
  std::exception_ptr error_;
  std::atomic<bool> failed_ = false;
  std::jthread thread_;
};

}  // namespace assay::dft
