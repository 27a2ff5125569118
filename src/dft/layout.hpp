// Cuts one range of device memory into a slot's arrays. Without a range, it only measures what they need.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "dft/arena.hpp"
#include "kernels/api/dft_basis.hpp"

namespace assay::dft {

class Layout {
 public:
  Layout() = default;

  /// The same calls must follow as `measured` has seen.
  Layout(std::byte* range, const Layout& measured)
      : tables_(range), zeroed_(range + measured.table_bytes_), image_(measured.table_bytes_) {}

  /// An array that starts as a copy of `values`.
  template <typename T>
  T* table(const std::vector<T>& values) {
    if (tables_ != nullptr && !values.empty())
      std::memcpy(&image_[table_bytes_], values.data(), values.size() * sizeof(T));
    return advance<T>(tables_, table_bytes_, std::ssize(values));
  }

  /// An array that starts as zeros.
  template <typename T>
  T* array(std::int64_t count) {
    return advance<T>(zeroed_, zeroed_bytes_, count);
  }

  kernels::dft::Matrix matrix(int size) {
    return {array<double>(kernels::dft::Matrix{nullptr, size}.elements()), size};
  }

  [[nodiscard]] std::int64_t bytes() const { return table_bytes_ + zeroed_bytes_; }

  /// What the range begins with; the rest is to be zeroed.
  [[nodiscard]] std::span<const std::byte> image() const { return image_; }

 private:
  template <typename T>
  static T* advance(std::byte* base, std::int64_t& used, std::int64_t count) {
    T* start = base == nullptr ? nullptr : reinterpret_cast<T*>(base + used);
    used +=
        (count * static_cast<std::int64_t>(sizeof(T)) + Arena::kAlignment - 1) / Arena::kAlignment * Arena::kAlignment;
    return start;
  }

  std::byte* tables_ = nullptr;
  std::byte* zeroed_ = nullptr;
  std::int64_t table_bytes_ = 0;
  std::int64_t zeroed_bytes_ = 0;
  std::vector<std::byte> image_;
};

}  // namespace assay::dft
