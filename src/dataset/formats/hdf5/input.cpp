#include "dataset/formats/hdf5/input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>

#include "base/text.hpp"
#include "dataset/limits.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset::hdf5 {
namespace {

using Dimensions = std::array<hsize_t, H5S_MAX_RANK>;

/// Reads into memory of a given type, from a dataset or an attribute.
using Transfer = std::function<herr_t(hid_t type, void* values)>;

Array::Kind kind_of(const Handle& type) {
  switch (H5Tget_class(type.id())) {
    case H5T_INTEGER:
    case H5T_ENUM:
      return Array::Kind::kInteger;
    case H5T_FLOAT:
      return Array::Kind::kReal;
    case H5T_STRING:
      return Array::Kind::kText;
    default:
      return Array::Kind::kOther;
  }
}

Shape dataset_shape(const Handle& dataset) {
  const Handle space(H5Dget_space(dataset.id()));
  if (H5Sget_simple_extent_type(space.id()) == H5S_NULL) return {0};
  Dimensions lengths = {};
  const int rank = H5Sget_simple_extent_dims(space.id(), lengths.data(), nullptr);
  return {lengths.begin(), lengths.begin() + std::max(rank, 0)};
}

bool read_texts(const Handle& type, const Transfer& transfer, std::vector<std::string>& texts) {
  if (H5Tis_variable_str(type.id()) > 0) {
    std::vector<char*> pointers(texts.size());
    if (transfer(type.id(), static_cast<void*>(pointers.data())) < 0) return false;
    for (std::size_t i = 0; i < texts.size(); ++i) {
      if (pointers[i] != nullptr) texts[i] = pointers[i];
      H5free_memory(pointers[i]);
    }
    return true;
  }
  const std::size_t width = H5Tget_size(type.id());
  std::string bytes(width * texts.size(), '\0');
  if (transfer(type.id(), bytes.data()) < 0) return false;
  const bool space_padded = H5Tget_strpad(type.id()) == H5T_STR_SPACEPAD;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const std::string_view field = std::string_view(bytes).substr(i * width, width);
    texts[i] = space_padded ? trimmed(field) : field.substr(0, field.find('\0'));
  }
  return true;
}

class DatasetArray final : public Array {
 public:
  DatasetArray(Handle dataset, std::string place)
      : Array(std::move(place)), dataset_(std::move(dataset)), type_(H5Dget_type(dataset_.id())) {
    describe(dataset_shape(dataset_), kind_of(type_), static_cast<std::int64_t>(H5Tget_size(type_.id())));
    if (chunk_bytes() > static_cast<double>(kLargestPieceBytes)) {
      fail(fmt::format("has chunks that unpack to more than the limit of {} GiB", kLargestPieceBytes >> 30));
    }
  }

 protected:
  void read(std::int64_t first, std::vector<double>& values) override {
    require(transfer(first, values.size())(H5T_NATIVE_DOUBLE, values.data()) >= 0);
  }

  void read(std::int64_t first, std::vector<std::int64_t>& values) override {
    require(transfer(first, values.size())(H5T_NATIVE_INT64, values.data()) >= 0);
  }

  void read(std::int64_t first, std::vector<std::string>& values) override {
    require(read_texts(type_, transfer(first, values.size()), values));
  }

 private:
  [[nodiscard]] double chunk_bytes() const {
    const Handle creation(H5Dget_create_plist(dataset_.id()));
    if (H5Pget_layout(creation.id()) != H5D_CHUNKED) return 0;
    Dimensions lengths = {};
    const int rank = H5Pget_chunk(creation.id(), H5S_MAX_RANK, lengths.data());
    auto bytes = static_cast<double>(H5Tget_size(type_.id()));
    for (int axis = 0; axis < rank; ++axis) bytes *= static_cast<double>(lengths[axis]);
    return bytes;
  }

  void require(bool read) const {
    if (!read) fail("cannot be read: " + error_);
  }

  Transfer transfer(std::int64_t first, std::size_t count) {
    return [this, first, count](hid_t type, void* values) {
      const Dimensions start = {static_cast<hsize_t>(first)};
      Dimensions lengths = {};
      std::ranges::copy(shape(), lengths.begin());
      lengths[0] = count / static_cast<hsize_t>(row_size());
      const Handle stored(H5Dget_space(dataset_.id()));
      if (!shape().empty())
        H5Sselect_hyperslab(stored.id(), H5S_SELECT_SET, start.data(), nullptr, lengths.data(), nullptr);
      const Handle memory(H5Screate_simple(std::max(static_cast<int>(shape().size()), 1), lengths.data(), nullptr));
      const herr_t status = H5Dread(dataset_.id(), type, memory.id(), stored.id(), H5P_DEFAULT, values);
      if (status < 0) error_ = last_error();  // Closing the spaces would clear it.
      return status;
    };
  }

  Handle dataset_;
  Handle type_;
  std::string error_;
};

std::optional<Setting> value_of(const Handle& attribute) {
  const Handle space(H5Aget_space(attribute.id()));
  if (H5Sget_simple_extent_npoints(space.id()) != 1) return std::nullopt;
  const Handle type(H5Aget_type(attribute.id()));
  const Transfer transfer = [&](hid_t as, void* value) { return H5Aread(attribute.id(), as, value); };
  const Array::Kind kind = kind_of(type);
  if (std::int64_t value = 0; kind == Array::Kind::kInteger && transfer(H5T_NATIVE_INT64, &value) >= 0) return value;
  if (double value = 0; kind == Array::Kind::kReal && transfer(H5T_NATIVE_DOUBLE, &value) >= 0) return value;
  if (std::vector<std::string> text(1); kind == Array::Kind::kText && read_texts(type, transfer, text)) return text[0];
  return std::nullopt;
}

template <class Info>
herr_t collect_name(hid_t /*owner*/, const char* name, const Info* /*info*/, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

/// The start and size of a selection, if it is one extent of a flat array.
std::optional<std::pair<std::int64_t, std::int64_t>> selected_extent(const Handle& space) {
  Dimensions first = {};
  Dimensions last = {};
  if (H5Sget_simple_extent_ndims(space.id()) != 1 || H5Sget_select_bounds(space.id(), first.data(), last.data()) < 0)
    return std::nullopt;
  const std::int64_t size = H5Sget_select_npoints(space.id());
  if (size < 0 || static_cast<hsize_t>(size) != last[0] - first[0] + 1) return std::nullopt;
  return std::pair(static_cast<std::int64_t>(first[0]), size);
}

std::string source_file(const Handle& creation, std::size_t mapping) {
  std::string name(std::max<ssize_t>(H5Pget_virtual_filename(creation.id(), mapping, nullptr, 0), 0), '\0');
  H5Pget_virtual_filename(creation.id(), mapping, name.data(), name.size() + 1);
  for (std::size_t at = name.find("%%"); at != std::string::npos; at = name.find("%%", at + 1)) name.erase(at, 1);
  return name;
}

}  // namespace

bool is_hdf5(const std::string& path) {
  initialise();
  std::error_code ignored;  // Looking into a pipe would use up its start.
  return std::filesystem::is_regular_file(path, ignored) && H5Fis_hdf5(path.c_str()) > 0;
}

Node Node::open_file(const std::string& path, const std::string& name) {
  const std::string& shown = name.empty() ? path : name;
  const Handle access = file_access();
  const Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access.id()));
  Handle root(file.id() < 0 ? H5I_INVALID_HID : H5Oopen(file.id(), "/", H5P_DEFAULT));
  if (root.id() < 0) throw InputError(fmt::format("{}: cannot be opened as HDF5: {}", shown, last_error()));
  return {std::move(root), shown, ""};
}

std::string Node::place() const { return path_.empty() ? file_ : fmt::format("{}, {}", file_, path_); }

void Node::fail(const std::string& cause) const { throw InputError(fmt::format("{}: {}", place(), cause)); }

bool Node::is_group() const { return H5Iget_type(handle_.id()) == H5I_GROUP; }

bool Node::has(const std::string& name) const {
  return is_group() && H5Lexists(handle_.id(), name.c_str(), H5P_DEFAULT) > 0;
}

Node Node::child(const std::string& name) const {
  if (!has(name)) fail(fmt::format("{}/{} is missing", path_, name));
  Handle handle(H5Oopen(handle_.id(), name.c_str(), H5P_DEFAULT));
  if (handle.id() < 0) fail(fmt::format("cannot open '{}': {}", name, last_error()));
  return {std::move(handle), file_, fmt::format("{}/{}", path_, name)};
}

Node::Identity Node::identity_of(const std::string& name) const {
  H5G_stat_t status = {};  // Its successors differ between the releases of HDF5.
  if (H5Gget_objinfo(handle_.id(), name.c_str(), false, &status) < 0)
    fail(fmt::format("cannot open '{}': {}", name, last_error()));
  return {{status.fileno[0], status.fileno[1], status.objno[0], status.objno[1]},
          status.type == H5G_LINK,
          status.nlink > 1};
}

std::vector<std::string> Node::child_names() const {
  std::vector<std::string> names;
  if (H5Literate(handle_.id(), H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name<H5L_info_t>, &names) < 0) {
    fail("cannot be listed as a group: " + last_error());
  }
  std::ranges::sort(names);
  return names;
}

Shape Node::shape() const { return dataset_shape(handle_); }

std::unique_ptr<Array> Node::array(const std::string& name) const {
  Node node = child(name);
  if (H5Iget_type(node.handle_.id()) != H5I_DATASET) node.fail("is not a dataset");
  return std::make_unique<DatasetArray>(std::move(node.handle_), node.place());
}

std::vector<Extent> Node::extents() const {
  const Handle creation(H5Dget_create_plist(handle_.id()));
  std::size_t count = 0;
  if (H5Pget_layout(creation.id()) == H5D_VIRTUAL) H5Pget_virtual_count(creation.id(), &count);
  std::vector<Extent> extents;
  for (std::size_t i = 0; i < count; ++i) {
    const auto shown = selected_extent(Handle(H5Pget_virtual_vspace(creation.id(), i)));
    const auto source = selected_extent(Handle(H5Pget_virtual_srcspace(creation.id(), i)));
    if (!shown || !source) fail("is a virtual dataset of a kind that we do not write");
    extents.push_back({shown->first, shown->second, source_file(creation, i), source->first});
  }
  return extents;
}

Settings Node::attributes() const {
  std::vector<std::string> names;
  if (H5Aiterate2(handle_.id(), H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name<H5A_info_t>, &names) < 0) {
    fail("its attributes cannot be read: " + last_error());
  }
  Settings settings;
  for (const std::string& name : names) {
    if (auto value = value_of(Handle(H5Aopen(handle_.id(), name.c_str(), H5P_DEFAULT)))) settings[name] = *value;
  }
  return settings;
}

std::optional<double> Node::unit(std::optional<double> (*size_of)(std::string_view)) const {
  const Settings all = attributes();
  if (!all.contains("units")) return std::nullopt;
  const auto* const name = std::get_if<std::string>(&all.at("units"));
  if (name == nullptr) fail("the attribute 'units' is not text");
  const auto size = size_of(*name);
  if (!size) fail(fmt::format("the attribute 'units' is {}, which is no known unit of this quantity", excerpt(*name)));
  return size;
}

}  // namespace assay::dataset::hdf5
