// Progress counters for the watchdog, which reads them from its own thread.
#pragma once

#include <atomic>
#include <cstdint>

namespace assay::kernels {

struct Activity {
  std::atomic<std::uint64_t> steps{0};           ///< Pieces of work that have finished.
  std::atomic<const char*> waiting_in{nullptr};  ///< The blocking call that the rank is in, if any.
  std::atomic<bool> waiting_for_ranks{false};    ///< That call needs other ranks, not only the device.
  std::atomic<bool> queues_collectives{false};   ///< The GPU may hold work that waits for other ranks.
  std::atomic<bool> ending{false};  ///< The process is about to exit: no blocking call may start or return.
};

inline Activity& activity() {
  static Activity instance;
  return instance;
}

inline void note_progress() { activity().steps.fetch_add(1, std::memory_order_relaxed); }

/// Marks a blocking call: time inside it is not progress, and its return is. `what` must be a literal.
class Waiting {
 public:
  enum class For : std::uint8_t { kDevice, kRanks };

  Waiting(const char* what, For whom) : outermost_(activity().waiting_in.load() == nullptr) {
    park_if_ending();
    if (!outermost_) return;
    activity().waiting_for_ranks.store(whom == For::kRanks, std::memory_order_relaxed);
    activity().waiting_in.store(what, std::memory_order_release);
  }
  ~Waiting() {
    park_if_ending();
    if (outermost_) activity().waiting_in.store(nullptr, std::memory_order_release);
    note_progress();
  }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;

 private:
  static void park_if_ending() {
    if (activity().ending) activity().ending.wait(true);
  }

  bool outermost_;
};

}  // namespace assay::kernels
