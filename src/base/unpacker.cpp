#include "base/unpacker.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <clocale>
#include <new>
#include <utility>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "kernels/api/error.hpp"

namespace assay {

Packing packing_of(std::string_view head) {
  constexpr std::size_t kTarMarkOffset = 257;
  if (head.starts_with("\x1F\x8B")) return Packing::kGzip;
  if (head.starts_with("\xFD\x37zXZ")) return Packing::kXz;
  if (head.starts_with("BZh") && head.find("1AY&SY") == 4) return Packing::kBzip2;
  if (head.starts_with("\x28\xB5\x2F\xFD") || head.starts_with("\x50\x2A\x4D\x18")) return Packing::kZstd;
  if (head.starts_with("PK\x03\x04")) return Packing::kZip;
  const bool tar = head.size() > kTarMarkOffset && head.substr(kTarMarkOffset - 1).starts_with({"\0ustar", 6});
  return tar ? Packing::kTar : Packing::kNone;
}

std::string without_compression_ending(std::string name) {
  for (const std::string_view ending : {".gz", ".xz", ".bz2", ".zst"}) {
    if (lower_case(name).ends_with(ending)) name.resize(name.size() - ending.size());
  }
  return name;
}

// libarchive converts a member's name to the thread's locale, and drops one that the "C" locale cannot hold.
int read_header_as_utf8(archive* handle, archive_entry** entry) {
  static const auto kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const auto previous = uselocale(kUtf8);
  const int status = archive_read_next_header(handle, entry);
  uselocale(previous);
  return status;
}

Unpacker::Unpacker(BlockStream& stream, Packing packing, std::string place)
    : stream_(&stream), packing_(packing), place_(std::move(place)), archive_(nullptr, archive_read_free) {
  if (packing == Packing::kGzip) {
    gzip_.emplace([this] { return stream_->next_block(); }, place_);
    return;
  }
  archive_.reset(archive_read_new());
  archive* const handle = archive_.get();
  if (handle == nullptr) throw std::bad_alloc();
  if (packing == Packing::kXz) archive_read_support_filter_xz(handle);
  if (packing == Packing::kBzip2) archive_read_support_filter_bzip2(handle);
  if (packing == Packing::kZstd) archive_read_support_filter_zstd(handle);
  if (packing == Packing::kTar) archive_read_support_format_tar(handle);
  if (packing == Packing::kZip) archive_read_support_format_zip_streamable(handle);
  if (!has_members(packing)) archive_read_support_format_raw(handle);
  // Archives that were joined with `cat` would otherwise end with the first.
  if (packing == Packing::kTar) archive_read_set_options(handle, "read_concatenated_archives");

  const auto next_block = [](archive*, void* self, const void** bytes) -> la_ssize_t {
    Unpacker& unpacker = *static_cast<Unpacker*>(self);
    try {
      const std::string_view block = unpacker.stream_->next_block();
      *bytes = block.data();
      return std::ssize(block);
    } catch (...) {
      unpacker.stream_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  if (archive_read_open(handle, this, nullptr, next_block, nullptr) != ARCHIVE_OK) fail();
  if (!has_members(packing) && archive_filter_code(handle, 0) == ARCHIVE_FILTER_NONE) fail();
}

void Unpacker::fail() const {
  if (stream_error_) std::rethrow_exception(stream_error_);
  const char* const text = archive_error_string(archive_.get());
  std::string cause = text == nullptr ? "it ends too soon" : std::string(trimmed(text));
  make_utf8(cause);
  throw InputError(fmt::format("{}: the {} is damaged, cut short or encrypted ({})", place_,
                               has_members(packing_) ? "archive" : "compressed data", cause));
}

std::optional<std::string> Unpacker::next() {
  if (gzip_) return std::exchange(started_, true) ? std::nullopt : std::optional(std::string());
  for (;;) {
    archive_entry* entry = nullptr;
    const int status = read_header_as_utf8(archive_.get(), &entry);
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN && status != ARCHIVE_EOF) fail();
    if (stream_error_) fail();
    if (status == ARCHIVE_EOF) return std::nullopt;
    if (archive_entry_filetype(entry) == AE_IFDIR) continue;
    const char* const name = archive_entry_pathname(entry);
    return name == nullptr || !has_members(packing_) ? "" : name;
  }
}

std::size_t Unpacker::read(std::span<char> bytes) {
  if (gzip_) return gzip_->read(bytes);
  const la_ssize_t count = archive_read_data(archive_.get(), bytes.data(), bytes.size());
  if (count < 0 || stream_error_) fail();
  return static_cast<std::size_t>(count);
}

}  // namespace assay
