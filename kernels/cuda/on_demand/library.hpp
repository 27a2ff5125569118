// Opens a library of the CUDA toolkit.
#pragma once

#include <string>

#include "kernels/api/shared_library.hpp"

namespace assay::kernels::cuda {

/// Work may be under way at the first call, so a missing library is a RunError.
inline SharedLibrary open_toolkit_library(const std::string& name, int major_version) {
  try {
    return {"lib" + name + ".so." + std::to_string(major_version),
            "install CUDA's libraries, or put them on LD_LIBRARY_PATH"};
  } catch (const InputError& error) {
    throw RunError(error.what());
  }
}

}  // namespace assay::kernels::cuda
