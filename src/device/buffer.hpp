// Owned, uninitialised arrays in device memory or in pinned host memory.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "device/device.hpp"

namespace assay::device {

template <typename T, Memory kKind = Memory::kDevice>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Device& device, std::int64_t count)
      : device_(&device), data_(static_cast<T*>(device.allocate(count * kElementBytes, kKind))), size_(count) {}
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (data_ != nullptr) device_->release(data_, kKind);
  }

  [[nodiscard]] T* data() { return data_; }
  [[nodiscard]] const T* data() const { return data_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::int64_t bytes() const { return size_ * kElementBytes; }

  T& operator[](std::int64_t index)
    requires(kKind == Memory::kPinnedHost)
  {
    return data_[index];
  }

 private:
  static constexpr std::int64_t kElementBytes = sizeof(T);

  void swap(Buffer& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }

  Device* device_ = nullptr;
  T* data_ = nullptr;
  std::int64_t size_ = 0;
};

template <typename T>
using PinnedBuffer = Buffer<T, Memory::kPinnedHost>;

/// A device copy of `values`. Waits for the stream.
template <typename T>
Buffer<T> to_device(Device& device, kernels::Stream& stream, const std::vector<T>& values) {
  Buffer<T> buffer(device, std::ssize(values));
  stream.copy(buffer.data(), values.data(), buffer.bytes());
  stream.synchronize();
  return buffer;
}

/// A host copy of `buffer`. Waits for the stream.
template <typename T>
std::vector<T> to_host(kernels::Stream& stream, const Buffer<T>& buffer) {
  std::vector<T> values(buffer.size());
  stream.copy(values.data(), buffer.data(), buffer.bytes());
  stream.synchronize();
  return values;
}

}  // namespace assay::device
