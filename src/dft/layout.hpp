// Cuts one range of device memory into a slot's arrays. Without a range, it only measures what they need.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "base/counting_allocator.hpp"
#include "dft/arena.hpp"
#include "kernels/api/dft_basis.hpp"

namespace assay::dft {

class Layout {
 public:
  Layout() = default;

  /// The same calls must follow as `measured` has seen.
  Layout(std::byte* range, const Layout& measured)
      : tables_(Arena::kAlignment, range),
        zeroed_(Arena::kAlignment, range + measured.tables_.used_bytes()),
        unset_(Arena::kAlignment, range + measured.initialised_bytes()),
        image_(measured.tables_.used_bytes()) {}

  /// An array that starts as a copy of `values`.
  template <typename T>
  T* table(const std::vector<T>& values) {
    const std::int64_t offset = tables_.used_bytes();
    T* start = tables_.take<T>(std::ssize(values));
    if (start != nullptr && !values.empty()) std::memcpy(&image_[offset], values.data(), values.size() * sizeof(T));
    return start;
  }

  /// An array that starts as zeros.
  template <typename T>
  T* array(std::int64_t count) {
    return zeroed_.take<T>(count);
  }

  /// An array that starts as any bytes, and follows the last such one in memory.
  template <typename T>
  T* buffer(std::int64_t count) {
    return unset_.take<T>(count);
  }

  kernels::dft::Matrix matrix(int size) {
    return {array<double>(kernels::dft::Matrix{nullptr, size}.elements()), size};
  }

  [[nodiscard]] std::int64_t initialised_bytes() const { return tables_.used_bytes() + zeroed_.used_bytes(); }
  [[nodiscard]] std::int64_t bytes() const { return initialised_bytes() + unset_.used_bytes(); }

  /// What the range begins with; the rest of initialised_bytes() is to be zeroed.
  [[nodiscard]] std::span<const std::byte> image() const { return image_; }

 private:
  CountingAllocator tables_{Arena::kAlignment};
  CountingAllocator zeroed_{Arena::kAlignment};
  CountingAllocator unset_{Arena::kAlignment};
  std::vector<std::byte> image_;
};

}  // namespace assay::dft
