#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "dataset/store/journal.hpp"
#include "dft/engine.hpp"

namespace assay::dft {

/// A thread that writes the journal, so that the engine does not wait for the disk. It takes all that has piled up at
/// once: the slower the disk, the fewer the flushes. What it was given is written even if the rank fails.
class JournalWriter {
 public:
  explicit JournalWriter(dataset::Journal& journal);

  void expect(std::int64_t index, const dataset::MatrixShape& shape);

  /// Waits only while the disk is far behind. Throws what the thread met, such as a full disk.
  void add(std::vector<Finished> finished);

  /// Returns when all is written, or throws.
  void dismiss();

 private:
  struct Pile {
    std::vector<std::pair<std::int64_t, dataset::MatrixShape>> expected;
    std::vector<Finished> finished;
    std::size_t bytes = 0;
  };

  Pile next_pile(const std::stop_token& dismissed);
  void write(const std::stop_token& dismissed);

  dataset::Journal* journal_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  Pile pile_;
  std::exception_ptr error_;
  std::jthread thread_;
};

}  // namespace assay::dft
