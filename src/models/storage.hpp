// The device memory of a model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/counting_allocator.hpp"
#include "device/buffer.hpp"
#include "kernels/api/data_type.hpp"

namespace assay::models {

using kernels::DataType;

/// Allocates a buffer for each array. Without a device it only counts bytes and returns null, so building a model on it
/// gives the model's size.
class Storage {
 public:
  explicit Storage(DataType type) : type_(type), allocator_(1) {}

  Storage(DataType type, device::Device& device)
      : type_(type), allocator_(1, [this, &device](std::int64_t /*offset*/, std::int64_t bytes) {
          return buffers_.emplace_back(device, bytes).data();
        }) {}

  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  [[nodiscard]] DataType type() const { return type_; }

  /// Elements of the model's type.
  [[nodiscard]] void* take(std::int64_t count) { return take_as<std::byte>(count * size_of(type_)); }

  template <typename T>
  [[nodiscard]] T* take_as(std::int64_t count) {
    return allocator_.take<T>(count);
  }

  /// Counts memory that is allocated elsewhere.
  void expect(std::int64_t bytes) { other_bytes_ += bytes; }

  /// With room for the libraries' workspaces.
  [[nodiscard]] std::int64_t bytes_needed() const {
    const std::int64_t bytes = allocator_.used_bytes() + other_bytes_;
    return bytes + bytes / 32;
  }

 private:
  DataType type_;
  std::vector<device::Buffer<std::byte>> buffers_;
  CountingAllocator allocator_;
  std::int64_t other_bytes_ = 0;
};

}  // namespace assay::models
