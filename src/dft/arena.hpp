// Device memory for the slots: ranges of a few large slabs, so that admitting a molecule makes no call to the driver.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>

#include "device/buffer.hpp"

namespace assay::dft {

class Arena {
 public:
  static constexpr std::int64_t kAlignment = 256;

  Arena(device::Device& device, std::int64_t limit_bytes) : device_(device), limit_bytes_(limit_bytes) {}

  /// Null if the limit or the device has no room now. `bytes` is a multiple of kAlignment. `unused_bytes` of the limit
  /// are left on the device, for a library that allocates by itself.
  std::byte* take(std::int64_t bytes, std::int64_t unused_bytes = 0);
  void give_back(std::byte* range, std::int64_t bytes);

  [[nodiscard]] std::int64_t limit_bytes() const { return limit_bytes_; }
  [[nodiscard]] std::int64_t taken_bytes() const { return taken_bytes_; }
  [[nodiscard]] std::int64_t reserved_bytes() const;

 private:
  struct Slab {
    device::Buffer<std::byte> memory;
    std::map<std::int64_t, std::int64_t> gaps;  ///< Offset to length.
  };

  std::byte* take_from_gaps(std::int64_t bytes);
  void free_empty_slabs();
  bool grow(std::int64_t bytes, std::int64_t limit_bytes);

  device::Device& device_;
  std::int64_t limit_bytes_;
  std::int64_t taken_bytes_ = 0;
  std::list<Slab> slabs_;
};

}  // namespace assay::dft
