#include "dataset/formats/input_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <memory>

#include "base/atomic_file.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "base/unpacker.hpp"
#include "dataset/formats/hdf5/input.hpp"
#include "dataset/formats/table.hpp"
#include "dataset/limits.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset {
namespace {

[[noreturn]] void fail_with_errno(const std::string& place) {
  const std::string reason = std::generic_category().message(errno);
  throw InputError(fmt::format("{}: {}", place, reason));
}

BlockStream::Source bytes_of_file(const std::string& path) {
  const auto file = std::make_shared<std::ifstream>(path, std::ios::binary);
  if (!*file) fail_with_errno(path);
  return [file, path](std::span<char> bytes) {
    if (file->read(bytes.data(), std::ssize(bytes)).bad()) fail_with_errno(path);
    return static_cast<std::size_t>(file->gcount());
  };
}

/// A file, a pipe, or what one of them unpacks to.
struct InputBytes {
  InputBytes(BlockStream::Source source, std::string name)
      : stream(std::move(source)), head(stream.head(), std::move(name)) {}

  BlockStream stream;
  FileHead head;
  bool on_disk = false;     ///< Its name is that of a file with these bytes.
  bool in_archive = false;  ///< Then it may be a note or a script.
  int layers = 0;           ///< Of packing around it.
};

/// Calls `visit` with everything that `content` unpacks to, until that returns false.
// NOLINTNEXTLINE(misc-no-recursion): bounded by kMostPackingLayers.
bool visit_unpacked(InputBytes& content, const std::function<bool(InputBytes&)>& visit) {
  const Packing packing = packing_of(content.head.bytes);
  const std::string& name = content.head.name;
  if (packing == Packing::kNone || format_by_content(content.head) != nullptr) return visit(content);
  if (content.layers == kMostPackingLayers)
    throw InputError(fmt::format("{}: is packed more often than the limit of {} times", name, kMostPackingLayers));
  Unpacker unpacker(content.stream, packing, name);
  while (std::optional<std::string> member = unpacker.next()) {
    make_utf8(*member);
    std::ranges::replace_if(*member, [](unsigned char c) { return c < ' '; }, ' ');
    InputBytes inner(
        [&](std::span<char> bytes) { return unpacker.read(bytes); },
        has_members(packing) ? fmt::format("{}/{}", name, member->substr(member->starts_with("./") ? 2 : 0)) : name);
    inner.in_archive = content.in_archive || has_members(packing);
    inner.layers = content.layers + 1;
    if (!visit_unpacked(inner, visit)) return false;
    while (!inner.stream.next_block().empty()) continue;  // The checksum comes last.
  }
  return true;
}

bool is_hidden(const FileHead& head) { return Path(head.name).filename().string().starts_with('.'); }

bool is_molecule_file(const FileHead& head) {
  // fairchem puts an index of this name beside OMol25's databases.
  if (is_hidden(head) || Path(head.name).filename() == "metadata.npz") return false;
  return format_by_ending(head) != nullptr || format_by_content(head) != nullptr;
}

/// Libraries that seek need a file of their own.
void read_through_copy(InputBytes& content, const InputFormat& format, Reading& reading) {
  const std::string& name = content.head.name;
  const char* const folder = std::getenv("TMPDIR");
  std::string path = Path(folder == nullptr || *folder == '\0' ? "/tmp" : folder) / "assay-unpacked-XXXXXX";
  const int descriptor = ::mkstemp(path.data());
  if (descriptor < 0) fail_with_errno(fmt::format("{}: cannot be unpacked to {} (see TMPDIR)", name, path));
  ::close(descriptor);
  const AtomicFile removed_at_exit(path, {});
  File copy(path, File::Mode::kReplace);
  std::int64_t bytes = 0;
  for (std::string_view block; !(block = content.stream.next_block()).empty(); copy.append(block)) {
    bytes += std::ssize(block);
    if (bytes > kLargestUnpackedBytes) {
      throw InputError(fmt::format("{}: unpacks to more than the limit of {} GiB; unpack it to a file first", name,
                                   kLargestUnpackedBytes >> 30));
    }
  }
  copy.close();
  format.read_file(path, reading);
}

/// Returns the name of its format.
std::string_view read_content(InputBytes& content, Reading& reading) {
  const std::string& name = content.head.name;
  reading.begin_file(name);
  // HDF5's signature may follow a user block that is longer than the head.
  const bool late_signature = content.on_disk && format_by_content(content.head) == nullptr && hdf5::is_hdf5(name);
  const InputFormat& format = late_signature ? format_named("HDF5") : format_to_read(content.head);
  if (format.read_text != nullptr) {
    format.read_text(content.stream, reading);
  } else if (content.on_disk) {
    format.read_file(name, reading);
  } else {
    read_through_copy(content, format, reading);
  }
  // One of our own sets may be empty, as a shard is if there are more shards than molecules.
  if (reading.count_in_file() == 0 && format.name != "HDF5")
    throw InputError(fmt::format("{}: the file holds no molecules", name));
  reading.end_file();
  return format.name;
}

void pass_over(const FileHead& head, Reading& reading) {
  const std::string name = Path(head.name).filename();
  if (name == ".CHRG" || name == ".UHF") {
    reading.warn_once("member " + name, fmt::format("{} is not read inside an archive; unpack it first", head.name));
  } else if (!is_hidden(head)) {
    reading.warn_once(
        "member", fmt::format("passing over what is not a molecule file: {}; later ones are not listed", head.name));
  }
}

}  // namespace

void read_input_file(const std::string& path, Reading& reading) {
  InputBytes file(bytes_of_file(path), path);
  std::error_code ignored;
  file.on_disk = std::filesystem::is_regular_file(path, ignored);
  std::string_view first_format;
  visit_unpacked(file, [&](InputBytes& content) {
    if (content.in_archive && !is_molecule_file(content.head)) {
      pass_over(content.head, reading);
    } else {
      const std::string_view format = read_content(content, reading);
      if (first_format.empty()) first_format = format;
      if (format != first_format) {
        reading.warn_once("mixed archive",
                          fmt::format("{} holds both {} and {}; all are read, so a molecule may occur twice", path,
                                      first_format, format));
      }
    }
    return !reading.full();
  });
  if (first_format.empty()) throw InputError(fmt::format("{}: the archive holds no molecule files", path));
}

bool may_hold_molecules(const std::string& path) {
  InputBytes file(bytes_of_file(path), path);
  return !visit_unpacked(file, [](const InputBytes& content) { return !is_molecule_file(content.head); });
}

bool is_in_primary_format(const std::string& path) {
  constexpr std::array<std::string_view, 3> kPrimary = {"XYZ", "HDF5", ".npz"};
  const InputBytes file(bytes_of_file(path), path);
  const InputFormat* format = format_by_content(file.head);
  if (format == nullptr && packing_of(file.head.bytes) != Packing::kNone) return false;
  if (format == nullptr) format = format_by_ending(file.head);
  if (format == nullptr) return hdf5::is_hdf5(path);
  return is_molecule_file(file.head) && std::ranges::count(kPrimary, format->name) > 0;
}

}  // namespace assay::dataset
