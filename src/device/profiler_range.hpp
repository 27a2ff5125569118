// A named interval of host time for Nsight Systems and Nsight Compute, through NVTX.
#pragma once

#include <cstdint>

namespace assay::device {

/// Lasts as long as the object. Ranges may overlap, and a profiler assigns to each the kernels that were launched
/// during it. Without a profiler it costs two tests of a null pointer, and in a build without CUDA it does nothing.
class ProfilerRange {
 public:
  explicit ProfilerRange(const char* name);
  ~ProfilerRange();
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;

 private:
  std::uint64_t id_;
};

}  // namespace assay::device
