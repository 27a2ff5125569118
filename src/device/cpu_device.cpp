// The CPU backend's device: host memory, and streams that run each operation at once.
#include <fmt/core.h>

#include <chrono>
#include <cstddef>
#include <cstring>
#include <new>

#include "device/device.hpp"
#include "device/host.hpp"
#include "kernels/api/error.hpp"

namespace assay::device {
namespace {

constexpr std::align_val_t kAlignment{256};

class CpuEvent final : public kernels::Event {
 public:
  void record() { time_ = std::chrono::steady_clock::now(); }
  [[nodiscard]] bool done() const override { return true; }
  void synchronize() const override {}
  [[nodiscard]] double seconds_since(const Event& earlier) const override {
    return std::chrono::duration<double>(time_ - dynamic_cast<const CpuEvent&>(earlier).time_).count();
  }

 private:
  std::chrono::steady_clock::time_point time_;
};

class CpuStream final : public kernels::Stream {
 public:
  void copy(void* to, const void* from, std::int64_t bytes) override {
    if (bytes > 0 && to != from) std::memcpy(to, from, bytes);
  }
  void copy_2d(void* to, std::int64_t to_pitch, const void* from, std::int64_t from_pitch, std::int64_t line_bytes,
               std::int64_t lines) override {
    for (std::int64_t line = 0; line < lines; ++line) {
      copy(static_cast<std::byte*>(to) + line * to_pitch, static_cast<const std::byte*>(from) + line * from_pitch,
           line_bytes);
    }
  }
  void zero(void* to, std::int64_t bytes) override {
    if (bytes > 0) std::memset(to, 0, bytes);
  }
  void record(kernels::Event& event) override { dynamic_cast<CpuEvent&>(event).record(); }
  void wait(const kernels::Event& /*event*/) override {}
  void synchronize() override {}
  [[nodiscard]] void* native() const override { return nullptr; }
};

Properties describe_host() {
  Properties properties;
  properties.name = processor_name();
  properties.total_bytes = host_memory().total_bytes;
  return properties;
}

class CpuDevice final : public Device {
 public:
  CpuDevice() : Device(describe_host()) {}

  [[nodiscard]] std::int64_t free_memory() const override { return host_memory().free_bytes; }

  void* allocate(std::int64_t bytes, Memory /*kind*/) override {
    if (bytes == 0) return nullptr;
    // The kernel would grant more than there is, and kill the process when it is touched.
    void* pointer = bytes > 0 && bytes <= total_memory() ? operator new(bytes, kAlignment, std::nothrow) : nullptr;
    if (pointer != nullptr) return pointer;
    throw OutOfMemory(fmt::format("cannot allocate {} bytes of host memory: {} are free", bytes, free_memory()));
  }
  void release(void* pointer, Memory /*kind*/) noexcept override { operator delete(pointer, kAlignment); }

  std::unique_ptr<kernels::Stream> make_stream(Priority /*priority*/) override { return std::make_unique<CpuStream>(); }
  std::unique_ptr<kernels::Event> make_event() override { return std::make_unique<CpuEvent>(); }
};

}  // namespace

std::unique_ptr<Device> open_cpu() { return std::make_unique<CpuDevice>(); }

}  // namespace assay::device
