// What reading and writing share of HDF5's C interface.
#pragma once

#include <hdf5.h>

#include <cstdint>
#include <string>
#include <utility>

namespace assay::dataset::hdf5 {

/// Owns an identifier of any kind.
class Handle {
 public:
  explicit Handle(hid_t id = H5I_INVALID_HID) : id_(id) {}
  ~Handle() { close(); }
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  [[nodiscard]] hid_t id() const { return id_; }

  /// Negative if data still held in memory could not be written.
  int close() { return id_ < 0 ? 0 : H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)); }

 private:
  hid_t id_;
};

/// Must come before any other use of the library.
void initialise();

/// Access properties for every file we open.
Handle file_access();

/// UTF-8 text of variable length.
Handle text_type();

/// A dataspace of one axis.
Handle flat_space(hsize_t size);
void select_extent(const Handle& flat_space, hsize_t start, hsize_t size);

/// Consecutive values of a flat virtual dataset that are consecutive in a source too.
struct Extent {
  std::int64_t start = 0;
  std::int64_t size = 0;
  std::string file;  ///< From the folder of the file that holds the virtual dataset.
  std::int64_t source_start = 0;
};

/// The root cause of the last failed call.
std::string last_error();

}  // namespace assay::dataset::hdf5
