// Device time by phase, measured with events so that the host never waits for it.
#pragma once

#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "device/device.hpp"
#include "device/profiler_range.hpp"
#include "hpl/problem.hpp"

namespace assay::hpl {

class PhaseClock {
 public:
  using Seconds = decltype(RankTimes::phase_seconds);

  explicit PhaseClock(device::Device& device) : device_(device) {}

  /// Adds the device time of what `work` queues on `stream` to `phase`, which is also a range in a profiler.
  void time(Phase phase, kernels::Stream& stream, const auto& work) {
    while (!running_.empty() && running_.front().end->done()) add_oldest();
    const device::ProfilerRange range(kPhaseNames.at(static_cast<std::size_t>(phase)));
    Interval interval{phase, take_event(), take_event()};
    stream.record(*interval.begin);
    work();
    stream.record(*interval.end);
    running_.push_back(std::move(interval));
  }

  /// Waits for all timed work.
  [[nodiscard]] Seconds totals() {
    while (!running_.empty()) add_oldest();
    return totals_;
  }

 private:
  struct Interval {
    Phase phase;
    std::unique_ptr<kernels::Event> begin;
    std::unique_ptr<kernels::Event> end;
  };

  std::unique_ptr<kernels::Event> take_event() {
    if (spare_.empty()) return device_.make_event();
    std::unique_ptr<kernels::Event> event = std::move(spare_.back());
    spare_.pop_back();
    return event;
  }

  void add_oldest() {
    Interval& oldest = running_.front();
    totals_.at(static_cast<std::size_t>(oldest.phase)) += oldest.end->seconds_since(*oldest.begin);
    spare_.push_back(std::move(oldest.begin));
    spare_.push_back(std::move(oldest.end));
    running_.pop_front();
  }

  device::Device& device_;
  std::deque<Interval> running_;
  std::vector<std::unique_ptr<kernels::Event>> spare_;
  Seconds totals_{};
};

}  // namespace assay::hpl
