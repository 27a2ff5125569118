// Hands out arrays and counts their bytes. Without memory it only counts, so the code that lays out a workload's arrays
// also gives their total size before anything is allocated.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

#include "base/round_up.hpp"

namespace assay {

/// Each array's size is rounded up to a multiple of the alignment. The memory is never read or written.
class CountingAllocator {
 public:
  /// Returns the memory of an array of `bytes`, given the bytes of all arrays before it.
  using Source = std::function<std::byte*(std::int64_t offset, std::int64_t bytes)>;

  /// Only counts: every array is null.
  explicit CountingAllocator(std::int64_t alignment) : alignment_(alignment) {}

  /// The arrays follow each other in `range`, which must be aligned and as large as counting has shown.
  CountingAllocator(std::int64_t alignment, std::byte* range) : alignment_(alignment) {
    if (range != nullptr) source_ = [range](std::int64_t offset, std::int64_t /*bytes*/) { return range + offset; };
  }

  CountingAllocator(std::int64_t alignment, Source source) : alignment_(alignment), source_(std::move(source)) {}

  template <typename T>
  [[nodiscard]] T* take(std::int64_t count) {
    const std::int64_t bytes = round_up(count * static_cast<std::int64_t>(sizeof(T)), alignment_);
    const std::int64_t offset = std::exchange(used_bytes_, used_bytes_ + bytes);
    return source_ ? reinterpret_cast<T*>(source_(offset, bytes)) : nullptr;
  }

  [[nodiscard]] std::int64_t used_bytes() const { return used_bytes_; }

 private:
  std::int64_t alignment_;
  Source source_;
  std::int64_t used_bytes_ = 0;
};

}  // namespace assay
