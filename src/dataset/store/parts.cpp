#include "dataset/store/parts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "base/atomic_file.hpp"
#include "base/bytes.hpp"
#include "dataset/formats/hdf5/output.hpp"
#include "dataset/settings.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset {
namespace {

namespace fs = std::filesystem;
using hdf5::Handle;

constexpr std::string_view kFolderMark = ".parts-";
constexpr std::string_view kPartEnding = ".part";
constexpr std::int64_t kValueBytes = sizeof(double);

std::string random_tag() { return fmt::format("{:08x}", std::random_device()()); }

/// An HDF5 file whose first page describes `count` values that follow it, and which is a hole from there on.
void write_header_file(const Path& path, hsize_t count) {
  const Handle access = hdf5::file_access();
  H5Pset_meta_block_size(access.id(), kPartHeaderBytes);
  H5Pset_small_data_block_size(access.id(), 0);
  hdf5::OutputFile file(path, access);
  const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_alloc_time(creation.id(), H5D_ALLOC_TIME_EARLY);
  H5Pset_fill_time(creation.id(), H5D_FILL_TIME_NEVER);
  Handle values = file.create_dataset(kPartDataset, H5T_NATIVE_DOUBLE, hdf5::flat_space(count), creation);
  const haddr_t offset = H5Dget_offset(values.id());
  file.check(values.close());
  file.close();
  if (offset != kPartHeaderBytes || fs::file_size(path) != offset + (count * kValueBytes))
    throw RunError(
        fmt::format("cannot write {}: this HDF5 library lays the file out in an unknown way", path.string()));
}

/// For a block without a checksum. A file system fills what it has lost with zeros, and these cannot be right if they
/// are all that there is, break a matrix's symmetry, or stand on the diagonal of an operator.
bool has_lost_values(MatrixArray array, std::span<const double> values) {
  using chem::Matrix;
  constexpr double kRounding = 1e-6;
  const bool is_density = array.matrix == Matrix::kDensity;
  if (std::ranges::all_of(values, [](double x) { return x == 0; }))
    return !values.empty() && !(is_density && array.beta);
  if (array.matrix == Matrix::kOrbitalEnergies) return std::ranges::count(values, 0.0) > 0;
  if (array.matrix == Matrix::kOrbitals) return false;
  const auto n = static_cast<std::size_t>(std::sqrt(static_cast<double>(values.size())));
  for (std::size_t i = 0; i < n * n; ++i) {
    if (values[i] != 0) continue;
    const std::size_t mirrored = (i % n * n) + (i / n);
    if (mirrored == i ? !is_density : std::abs(values[mirrored]) > kRounding) return true;
  }
  return false;
}

}  // namespace

Path parts_folder(const Path& output, const Settings& settings) {
  const Path name = setting_text(settings, kMatrixFolder);
  return is_parts_folder(name) && name == name.filename() ? output.parent_path() / name : Path();
}

std::string new_parts_name(const Path& output) {
  return fmt::format("{}{}{}", output.filename().string(), kFolderMark, random_tag());
}

bool owns_parts(const Path& output, const Path& folder) {
  return !folder.empty() && folder.stem() == output.filename();
}

bool is_parts_folder(const Path& path) { return path.extension().string().starts_with(kFolderMark); }

void remove_parts(const Path& folder, const std::set<std::string>& kept) {
  std::error_code ignored;
  for (const auto& item : fs::directory_iterator(folder, ignored)) {
    if (item.path().extension() == kPartEnding && !kept.contains(item.path().filename()))
      fs::remove(item.path(), ignored);
  }
  fs::remove(folder, ignored);
}

std::int64_t values_in_part(const Path& part) {
  std::error_code error;
  const auto bytes = static_cast<std::int64_t>(fs::file_size(part, error));
  return error ? 0 : std::max<std::int64_t>(bytes - kPartHeaderBytes, 0) / kValueBytes;
}

bool read_part(const StoredBlock& block, std::span<double> values) {
  const std::span bytes(reinterpret_cast<char*>(values.data()), values.size_bytes());
  const std::uint64_t offset = kPartHeaderBytes + (block.start * kValueBytes);
  if (File(block.file, File::Mode::kRead).read_at(offset, bytes) != bytes.size()) return false;
  if (block.checksum == 0) return !has_lost_values(block.array, values);
  return crc32_of({bytes.data(), bytes.size()}) == block.checksum;
}

void write_part_header(const Path& part) {
  const AtomicFile scratch(part.parent_path() / fmt::format("header{}", kPartEnding), {});
  write_header_file(scratch.path(), values_in_part(part));
  std::string header(kPartHeaderBytes, '\0');
  header.resize(File(scratch.path(), File::Mode::kRead).read_at(0, header));
  File file(part, File::Mode::kKeepOrCreate);
  file.write_at(0, header);
  file.sync();
  file.close();
}

PartWriter::PartWriter(Path folder, int rank)
    : folder_(std::move(folder)), name_ending_(fmt::format("-rank{}-{}{}", rank, random_tag(), kPartEnding)) {}

void PartWriter::reserve(std::int64_t index, MatrixArray array, std::int64_t size) {
  // Without a limit, a molecule too large to run would leave a huge hole in the file.
  constexpr std::int64_t kLargestReserved = std::int64_t{1} << 24;
  if (size == 0 || size > kLargestReserved) return;
  Part& part = parts_[array];
  part.reserved[index] = {std::exchange(part.end, part.end + size), size};
}

StoredBlock PartWriter::write(std::int64_t index, MatrixArray array, std::span<const double> values) {
  Part& part = parts_[array];
  StoredBlock block{.array = array, .file = array.name() + name_ending_};
  const auto reservation = part.reserved.find(index);
  const bool fits = reservation != part.reserved.end() && reservation->second.size == std::ssize(values);
  block.start = fits ? reservation->second.start : std::exchange(part.end, part.end + std::ssize(values));
  if (!part.file) {
    make_folder(folder_);
    part.file.emplace(folder_ / block.file, File::Mode::kKeepOrCreate);
    names_unsynced_ = true;
  }
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  part.file->write_at(kPartHeaderBytes + (block.start * kValueBytes), bytes);
  block.checksum = crc32_of(bytes);
  part.unsynced = true;
  return block;
}

void PartWriter::release(std::int64_t index) {
  for (auto& [array, part] : parts_) part.reserved.erase(index);
}

void PartWriter::sync() {
  for (auto& [array, part] : parts_) {
    if (part.file && std::exchange(part.unsynced, false)) part.file->sync();
  }
  if (!std::exchange(names_unsynced_, false)) return;
  sync_folder_of(folder_ / name_ending_);
  sync_folder_of(folder_);
}

void PartWriter::close() {
  for (auto& [array, part] : parts_) {
    if (part.file) part.file->close();
  }
}

}  // namespace assay::dataset
