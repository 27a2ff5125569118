// A library that is opened when it is first needed.
#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <string>

#include "kernels/api/error.hpp"

namespace assay {

/// Stays open until the program ends.
class SharedLibrary {
 public:
  /// Tries `path`, and then its file name on the loader's own search path. Throws InputError ending in `advice`.
  SharedLibrary(const std::filesystem::path& path, const std::string& advice)
      : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ != nullptr) return;
    const std::string reason = dlerror();
    handle_ = dlopen(path.filename().c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr) throw InputError(reason + "; " + advice);
  }

  /// Like find(), this also searches the libraries that it depends on.
  [[nodiscard]] bool has(const char* name) const { return dlsym(handle_, name) != nullptr; }

  template <typename Function>
  [[nodiscard]] Function* find(const char* name) const {
    void* symbol = dlsym(handle_, name);
    if (symbol == nullptr) throw InputError(dlerror());
    return reinterpret_cast<Function*>(symbol);
  }

 private:
  void* handle_;
};

}  // namespace assay

/// The function `name` of a library, with the type that its header declares.
#define ASSAY_SYMBOL(library, name) (library).find<decltype(name)>(#name)

/// Defines the C function `name` as a call of the library's, with the arguments that follow its `parameters`. Those
/// must be the header's, or the definition does not compile. The result's type is that of a call, as `name` may be
/// overloaded.
#define ASSAY_FORWARD_TO(library, name, parameters, ...)                                          \
  extern "C" auto name parameters->decltype(name(__VA_ARGS__)) {                                  \
    static auto* const kFunction = (library).find<decltype(name(__VA_ARGS__)) parameters>(#name); \
    return kFunction(__VA_ARGS__);                                                                \
  }
