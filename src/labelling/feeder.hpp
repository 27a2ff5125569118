// One rank's part in the DFT workload.
#pragma once

#include <deque>

#include "cluster/work_queue.hpp"
#include "labelling/deadline_thread.hpp"
#include "labelling/journal_writer.hpp"
#include "labelling/workload.hpp"

namespace assay::dft {

/// Draws tasks from the queue and hands them to an evaluator as it asks.
class Feeder {
 public:
  Feeder(cluster::WorkQueue& queue, const dataset::WorkFolder& folder, std::int64_t tasks, int ranks);

  /// `resident` is the number of molecules that the evaluator holds. Returns how many it was given.
  std::int64_t feed(Evaluator& evaluator, JournalWriter& scribe, std::int64_t resident);

 private:
  void draw(std::int64_t needed);

  cluster::WorkQueue* queue_;
  dataset::TaskList list_;
  std::int64_t tasks_;
  int ranks_;
  std::int64_t undrawn_;  ///< By any rank, as of this rank's last draw.
  std::deque<dataset::Task> reserve_;
};

}  // namespace assay::dft
