// Keeps the time for a rank whose engine works in long steps.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <thread>

#include "cluster/control.hpp"

namespace assay::labelling {

using Clock = std::chrono::steady_clock;

/// A thread for what cannot wait for a step to end: taking the journal to the disk, the time limit, and ending the job
/// when a step outlasts a request to stop. The journal writer has had that time for the last finished molecules.
class DeadlineThread {
 public:
  /// A time limit of 0 is none.
  DeadlineThread(cluster::Control& control, std::function<void()> sync, Clock::time_point began,
                 double time_limit_seconds);

  /// Throws what the thread met, such as a full disk.
  void check() const;

  /// Ends the thread, then as check().
  void stop();

 private:
  void watch(const std::stop_token& token);

  cluster::Control* control_;
  std::function<void()> sync_;
  Clock::time_point began_;
  double time_limit_seconds_;
  std::exception_ptr error_;
  std::atomic<bool> failed_ = false;
  std::jthread thread_;
};

}  // namespace assay::labelling
