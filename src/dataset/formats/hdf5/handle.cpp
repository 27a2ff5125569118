#include "dataset/formats/hdf5/handle.hpp"

#include <string_view>

namespace assay::dataset::hdf5 {

void initialise() {
  H5dont_atexit();  // The library's exit handler crashes on a file that it failed to close, as on a full disk.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Handle file_access() {
  constexpr std::size_t kChunkCacheSlots = 10007;
  constexpr std::size_t kChunkCacheBytes = 16U << 20U;
  initialise();
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_cache(access.id(), 0, kChunkCacheSlots, kChunkCacheBytes, 1.0);
#if H5_VERSION_GE(1, 12, 1) || (H5_VERS_MINOR == 10 && H5_VERS_RELEASE >= 7)
  H5Pset_file_locking(access.id(), true, true);  // Parallel file systems are often mounted without locks.
#endif
  return access;
}

Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type.id(), H5T_VARIABLE);
  H5Tset_cset(type.id(), H5T_CSET_UTF8);
  return type;
}

Handle flat_space(hsize_t size) { return Handle(H5Screate_simple(1, &size, nullptr)); }

void select_extent(const Handle& flat_space, hsize_t start, hsize_t size) {
  const hsize_t blocks = 1;
  H5Sselect_hyperslab(flat_space.id(), H5S_SELECT_SET, &start, nullptr, &blocks, &size);
}

std::string last_error() {
  std::string cause = "HDF5 gives no reason";
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
  // A failed system call is described at length, with the system's own words inside.
  constexpr std::string_view kSystemWords = "error message = '";
  if (const std::size_t at = cause.find(kSystemWords); at != std::string::npos) {
    const std::size_t first = at + kSystemWords.size();
    return cause.substr(first, cause.find('\'', first) - first);
  }
  return cause;
}

}  // namespace assay::dataset::hdf5
