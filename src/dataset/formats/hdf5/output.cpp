#include "dataset/formats/hdf5/output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <type_traits>

#include "kernels/api/error.hpp"

namespace assay::dataset::hdf5 {
namespace {

using RowsAndColumns = std::array<hsize_t, 2>;

template <class T>
Handle type_of() {
  if constexpr (std::is_same_v<T, std::string>) return text_type();
  if constexpr (std::is_same_v<T, std::int64_t>) return Handle(H5Tcopy(H5T_NATIVE_INT64));
  return Handle(H5Tcopy(std::is_same_v<T, int> ? H5T_NATIVE_INT : H5T_NATIVE_DOUBLE));
}

/// Values as the library takes them: text by pointer, numbers unchanged.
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

OutputFile::OutputFile(std::string path, const Handle& access) : path_(std::move(path)) {
  H5Pset_cache(access.id(), 0, 0, 0, 1.0);  // Whole chunks are written, so a cache would only copy them.
  file_ = Handle(check(H5Fcreate(path_.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access.id())));
}

hid_t OutputFile::check(hid_t result) const {
  if (result < 0) throw RunError(fmt::format("cannot write {}: {}", path_, last_error()));
  return result;
}

Handle OutputFile::create_dataset(const std::string& path, hid_t type, const Handle& space,
                                  const Handle& creation) const {
  const Handle linking(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(linking.id(), 1);
  return Handle(check(H5Dcreate2(id(), path.c_str(), type, space.id(), linking.id(), creation.id(), H5P_DEFAULT)));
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
  const RowsAndColumns empty = {0, row_length()};
  const RowsAndColumns unlimited = {H5S_UNLIMITED, row_length()};
  const RowsAndColumns chunk = {std::max<hsize_t>(buffer_.size() / width_, 1), row_length()};
  const Handle space(H5Screate_simple(rank(), empty.data(), unlimited.data()));
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(creation.id(), rank(), chunk.data());
  if constexpr (std::is_same_v<T, double>) H5Pset_fill_value(creation.id(), H5T_NATIVE_DOUBLE, &kMissing);
  dataset_ = file_->create_dataset(path_, type_of<T>().id(), space, creation);
  if (!units_.empty()) file_->set_attribute(dataset_.id(), "units", units_);
}

template <class T>
void Column<T>::flush() {
  if (dataset_.id() < 0) create();
  const RowsAndColumns start = {static_cast<hsize_t>(written_ / width_), 0};
  const RowsAndColumns count = {buffer_.size() / width_, row_length()};
  const RowsAndColumns whole = {start[0] + count[0], row_length()};
  file_->check(H5Dset_extent(dataset_.id(), whole.data()));
  if (buffer_.empty()) return;
  const Handle stored(H5Dget_space(dataset_.id()));
  H5Sselect_hyperslab(stored.id(), H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
  const Handle memory(H5Screate_simple(rank(), count.data(), nullptr));
  const Handle type = type_of<T>();
  file_->check(H5Dwrite(dataset_.id(), type.id(), memory.id(), stored.id(), H5P_DEFAULT,
                        static_cast<const void*>(in_memory(buffer_).data())));
  written_ += std::ssize(buffer_);
  buffer_.clear();
}

template <class T>
void Column<T>::append(std::span<const T> items) {
  while (!items.empty()) {
    const std::span<const T> fitting = items.first(std::min<std::size_t>(items.size(), chunk_items_ - buffer_.size()));
    buffer_.insert(buffer_.end(), fitting.begin(), fitting.end());
    items = items.subspan(fitting.size());
    if (std::ssize(buffer_) == chunk_items_) flush();
  }
}

template <class T>
void Column<T>::skip_to(std::int64_t rows)
  requires std::is_same_v<T, double>
{
  while (this->rows() < rows && (!buffer_.empty() || written_ == 0)) push(kMissing);
  if (buffer_.empty()) written_ += ((rows * width_) - written_) / chunk_items_ * chunk_items_;
  pad_to(rows, kMissing);
}

template <class T>
void Column<T>::close(const Settings& attributes) {
  flush();
  for (const auto& [name, value] : attributes) file_->set_attribute(dataset_.id(), name, value);
  file_->check(dataset_.close());
}

template class Column<int>;
template class Column<std::int64_t>;
template class Column<double>;
template class Column<chem::Vector3>;
template class Column<std::string>;

}  // namespace assay::dataset::hdf5
