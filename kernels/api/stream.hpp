// An ordered queue of device work. On the CPU backend every operation runs at once.
#pragma once

#include <cstdint>

namespace assay::kernels {

/// A point in a stream. One that was never recorded counts as done.
class Event {
 public:
  virtual ~Event() = default;

  [[nodiscard]] virtual bool done() const = 0;
  virtual void synchronize() const = 0;

  /// Device time from `earlier` to this event. Waits for this event.
  [[nodiscard]] virtual double seconds_since(const Event& earlier) const = 0;
};

class Stream {
 public:
  virtual ~Stream() = default;

  /// Copies in any direction between ranges that do not overlap. Host memory is valid after synchronize().
  virtual void copy(void* to, const void* from, std::int64_t bytes) = 0;

  /// Copies `lines` runs of `line_bytes`; a pitch is the distance in bytes from one run to the next.
  virtual void copy_2d(void* to, std::int64_t to_pitch, const void* from, std::int64_t from_pitch,
                       std::int64_t line_bytes, std::int64_t lines) = 0;

  virtual void zero(void* to, std::int64_t bytes) = 0;

  virtual void record(Event& event) = 0;

  /// Later work in this stream waits for the event; the host does not.
  virtual void wait(const Event& event) = 0;

  virtual void synchronize() = 0;

  /// The cudaStream_t, or null on the CPU backend.
  [[nodiscard]] virtual void* native() const = 0;
};

}  // namespace assay::kernels
