// Keeps the time for a rank whose engine works in long steps.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <thread>
#include <utility>

#include "cluster/control.hpp"

namespace assay::dft {

using Clock = std::chrono::steady_clock;

/// Seconds between laps.
class Stopwatch {
 public:
  double lap() {
    const auto before = std::exchange(last_, Clock::now());
    return std::chrono::duration<double>(last_ - before).count();
  }

 private:
  Clock::time_point last_ = Clock::now();
};

/// A thread for what cannot wait for a step to end: taking the journal to the disk, the time limit, and ending the job
/// when a step outlasts a request to stop. The scribe has had that time for the last finished molecules.
class DeadlineThread {
 public:
  /// A time limit of 0 is none.
  DeadlineThread(cluster::Control& control, std::function<void()> sync, Clock::time_point began,
                 double time_limit_seconds);

  /// Throws what the thread met, such as a full disk.
  void check() const;

  /// Ends the thread, then as check().
  void dismiss();

 private:
  void watch(const std::stop_token& dismissed);

  cluster::Control* control_;
  std::function<void()> sync_;
  Clock::time_point began_;
  double time_limit_seconds_;
  std::exception_ptr error_;
  std::atomic<bool> failed_ = false;
  std::jthread thread_;
};

}  // namespace assay::dft
