#include "device/telemetry/nvml.hpp"

#include <dlfcn.h>

namespace assay::device::nvml {
namespace {

std::string error_text(void* library, int status) {
  const auto describe = reinterpret_cast<const char* (*)(int)>(dlsym(library, "nvmlErrorString"));
  return describe == nullptr ? "error " + std::to_string(status) : describe(status);
}

/// Stays open until the program ends.
struct Library {
  Library() : handle(dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL)) {
    void* start = handle == nullptr ? nullptr : dlsym(handle, "nvmlInit_v2");
    if (start == nullptr) {
      why_unavailable = std::string("NVML cannot be loaded: ") + dlerror();
    } else if (const int status = reinterpret_cast<int (*)()>(start)(); status != kSuccess) {
      why_unavailable = "NVML cannot start: " + error_text(handle, status);
    }
  }
  void* handle;
  std::string why_unavailable;
};

const Library& library() {
  static const Library instance;
  return instance;
}

}  // namespace

const std::string& why_unavailable() { return library().why_unavailable; }

void* find(const char* function) { return why_unavailable().empty() ? dlsym(library().handle, function) : nullptr; }

std::string explain(int status, const char* function) {
  if (status == kSuccess) return {};
  if (!why_unavailable().empty()) return why_unavailable();
  if (status == kFunctionNotFound) return std::string("this driver has no ") + function;
  return "NVML: " + error_text(library().handle, status);
}

}  // namespace assay::device::nvml
