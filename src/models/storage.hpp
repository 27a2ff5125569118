// The device memory of a model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "device/buffer.hpp"
#include "kernels/api/data_type.hpp"

namespace assay::models {

using kernels::DataType;

/// Allocates a buffer for each array. Without a device it only counts bytes and returns null, so building a model on it
/// gives the model's size.
class Storage {
 public:
  explicit Storage(DataType type, device::Device* device = nullptr) : type_(type), device_(device) {}

  [[nodiscard]] DataType type() const { return type_; }

  /// Elements of the model's type.
  [[nodiscard]] void* take(std::int64_t count) { return take_bytes(count * size_of(type_)); }

  template <typename T>
  [[nodiscard]] T* take_as(std::int64_t count) {
    return static_cast<T*>(take_bytes(count * static_cast<std::int64_t>(sizeof(T))));
  }

  /// Counts memory that is allocated elsewhere.
  void expect(std::int64_t bytes) { bytes_ += bytes; }

  /// With room for the libraries' workspaces.
  [[nodiscard]] std::int64_t bytes_needed() const { return bytes_ + bytes_ / 32; }

 private:
  void* take_bytes(std::int64_t bytes) {
    bytes_ += bytes;
    return device_ == nullptr ? nullptr : buffers_.emplace_back(*device_, bytes).data();
  }

  DataType type_;
  device::Device* device_;
  std::int64_t bytes_ = 0;
  std::vector<device::Buffer<std::byte>> buffers_;
};

constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) { return (value + step - 1) / step * step; }

}  // namespace assay::models
