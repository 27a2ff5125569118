#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "device/device.hpp"

namespace assay::models {

/// Sums the device time of intervals on a stream, using events.
class StreamTimer {
 public:
  explicit StreamTimer(device::Device& device) : device_(device) {}

  void restart() { used_ = 0; }

  template <typename Work>
  void time(kernels::Stream& stream, Work work) {
    mark(stream);
    work();
    mark(stream);
  }

  /// Their total, leaving out what lies before `from`. Waits for the device.
  [[nodiscard]] double seconds_after(const kernels::Event& from) const {
    double total = 0;
    for (std::size_t i = 0; i < used_; i += 2) {
      total += std::max(0.0, events_[i + 1]->seconds_since(from)) - std::max(0.0, events_[i]->seconds_since(from));
    }
    return total;
  }

 private:
  void mark(kernels::Stream& stream) {
    if (used_ == events_.size()) events_.push_back(device_.make_event());
    stream.record(*events_[used_++]);
  }

  device::Device& device_;
  std::vector<std::unique_ptr<kernels::Event>> events_;
  std::size_t used_ = 0;
};

}  // namespace assay::models
