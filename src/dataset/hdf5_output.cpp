#include "dataset/hdf5_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <type_traits>

#include "kernels/api/error.hpp"

namespace assay::dataset::hdf5 {
namespace {

using Extent = std::array<hsize_t, 2>;

template <class T>
constexpr int kRank = std::is_same_v<T, chem::Vector3> ? 2 : 1;

template <class T>
Handle type_of() {
  if constexpr (std::is_same_v<T, std::string>) return text_type();
  if constexpr (std::is_same_v<T, std::int64_t>) return Handle(H5Tcopy(H5T_NATIVE_INT64));
  return Handle(H5Tcopy(std::is_same_v<T, int> ? H5T_NATIVE_INT : H5T_NATIVE_DOUBLE));
}

/// Values as the library takes them: text by pointer, numbers as they lie.
template <class T>
std::span<const T> in_memory(const std::vector<T>& values) {
  return values;
}

std::vector<const char*> in_memory(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
  return pointers;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  const Handle access = file_access();
  H5Pset_cache(access.id(), 0, 0, 0, 1.0);  // Whole chunks are written, so a cache would only copy them.
  file_ = Handle(check(H5Fcreate(path_.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access.id())));
}

hid_t OutputFile::check(hid_t result) const {
  if (result < 0) throw RunError(fmt::format("cannot write {}: {}", path_, last_error()));
  return result;
}

void OutputFile::set_attribute(hid_t owner, const std::string& name, const Setting& value) const {
  const auto write = [&]<class T>(const T& held) {
    const Handle type = type_of<T>();
    const Handle space(H5Screate(H5S_SCALAR));
    const Handle attribute(check(H5Acreate2(owner, name.c_str(), type.id(), space.id(), H5P_DEFAULT, H5P_DEFAULT)));
    check(H5Awrite(attribute.id(), type.id(), static_cast<const void*>(in_memory(std::vector<T>{held}).data())));
  };
  std::visit(write, value);
}

void OutputFile::close() {
  check(H5Fflush(file_.id(), H5F_SCOPE_LOCAL));
  check(file_.close());
}

template <class T>
void Column<T>::create() {
  const Extent empty = {0, 3};
  const Extent unlimited = {H5S_UNLIMITED, 3};
  const Extent chunk = {std::max<hsize_t>(buffer_.size(), 1), 3};
  const Handle space(H5Screate_simple(kRank<T>, empty.data(), unlimited.data()));
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(creation.id(), kRank<T>, chunk.data());
  const Handle linking(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(linking.id(), 1);
  const Handle type = type_of<T>();
  dataset_ = Handle(file_->check(
      H5Dcreate2(file_->id(), path_.c_str(), type.id(), space.id(), linking.id(), creation.id(), H5P_DEFAULT)));
  if (!units_.empty()) file_->set_attribute(dataset_.id(), "units", units_);
}

template <class T>
void Column<T>::flush() {
  if (dataset_.id() < 0) create();
  if (buffer_.empty()) return;
  const Extent start = {static_cast<hsize_t>(written_), 0};
  const Extent count = {buffer_.size(), 3};
  const Extent whole = {start[0] + count[0], 3};
  file_->check(H5Dset_extent(dataset_.id(), whole.data()));
  const Handle stored(H5Dget_space(dataset_.id()));
  H5Sselect_hyperslab(stored.id(), H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
  const Handle memory(H5Screate_simple(kRank<T>, count.data(), nullptr));
  const Handle type = type_of<T>();
  file_->check(H5Dwrite(dataset_.id(), type.id(), memory.id(), stored.id(), H5P_DEFAULT,
                        static_cast<const void*>(in_memory(buffer_).data())));
  written_ = rows();
  buffer_.clear();
}

template <class T>
void Column<T>::close() {
  flush();
  file_->check(dataset_.close());
}

template class Column<int>;
template class Column<double>;
template class Column<chem::Vector3>;
template class Column<std::string>;

}  // namespace assay::dataset::hdf5
