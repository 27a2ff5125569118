#include "base/zip.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <istream>
#include <limits>
#include <new>

#include "base/text.hpp"
#include "base/unpacker.hpp"
#include "kernels/api/error.hpp"

namespace assay {
namespace {

// Reads are short between headers, where a member's data is skipped, and long within a member.
constexpr std::size_t kHeaderBlockBytes = 1U << 12U;
constexpr std::size_t kDataBlockBytes = 1U << 16U;

}  // namespace

void ZipReader::Free::operator()(archive* handle) const { archive_read_free(handle); }

ZipReader::ZipReader(std::istream& stream, std::string place, int most_members)
    : stream_(&stream), place_(std::move(place)), most_members_(most_members) {
  stream.clear();
  file_bytes_ = std::max<std::int64_t>(stream.seekg(0, std::ios::end).tellg(), 0);
  rewind();
}

void ZipReader::fail_damaged(std::string_view cause) const {
  throw InputError(fmt::format("{}: the zip archive is damaged or cut short ({})", place_, cause));
}

void ZipReader::fail_with_library_error() const {
  const char* const text = archive_error_string(archive_.get());
  const std::string_view cause = text == nullptr ? "its directory is unreadable" : trimmed(text);
  fail_damaged(cause.find("CRC") == std::string_view::npos ? cause : "a member's checksum is wrong");
}

std::int64_t ZipReader::read_block(const void** block) {
  if (offset_ >= file_bytes_) return 0;
  stream_->clear();
  stream_->seekg(offset_).read(block_.data(), static_cast<std::streamsize>(block_bytes_));
  if (stream_->bad()) {
    archive_set_error(archive_.get(), EIO, "the file cannot be read");
    return ARCHIVE_FATAL;
  }
  *block = block_.data();
  offset_ += stream_->gcount();
  return stream_->gcount();
}

void ZipReader::rewind() {
  archive_.reset(archive_read_new());
  if (!archive_) throw std::bad_alloc();
  archive* const handle = archive_.get();
  offset_ = 0;
  index_ = -1;
  block_.resize(kDataBlockBytes);
  block_bytes_ = kHeaderBlockBytes;
  archive_read_support_format_zip_seekable(handle);
  archive_read_set_callback_data(handle, this);
  archive_read_set_read_callback(handle, [](archive*, void* self, const void** block) -> la_ssize_t {
    return static_cast<ZipReader*>(self)->read_block(block);
  });
  archive_read_set_skip_callback(handle, [](archive*, void* self, la_int64_t count) -> la_int64_t {
    ZipReader& reader = *static_cast<ZipReader*>(self);
    count = std::clamp<la_int64_t>(count, 0, reader.file_bytes_ - reader.offset_);
    reader.offset_ += count;
    return count;
  });
  archive_read_set_seek_callback(handle, [](archive*, void* self, la_int64_t offset, int whence) -> la_int64_t {
    ZipReader& reader = *static_cast<ZipReader*>(self);
    const std::int64_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? reader.offset_ : reader.file_bytes_;
    if (offset < -origin || offset > reader.file_bytes_ - origin) return ARCHIVE_FATAL;
    return reader.offset_ = origin + offset;
  });
  if (archive_read_open1(handle) != ARCHIVE_OK) fail_damaged("its directory is missing");
}

bool ZipReader::next() {
  constexpr int kAfterLast = std::numeric_limits<int>::max();
  if (index_ == kAfterLast) return false;
  block_bytes_ = kHeaderBlockBytes;
  archive_entry* entry = nullptr;
  const int status = read_header_as_utf8(archive_.get(), &entry);
  if (status == ARCHIVE_EOF) {
    index_ = kAfterLast;
    return false;
  }
  if (status < ARCHIVE_WARN) fail_with_library_error();
  if (++index_ == most_members_)
    throw InputError(fmt::format("{}: the zip archive has too many members; the limit is {}", place_, most_members_));
  const char* const name = archive_entry_pathname(entry);
  name_ = name == nullptr ? "" : name;
  bytes_left_ = static_cast<std::uint64_t>(archive_entry_size(entry));
  const std::string_view format = archive_format_name(archive_.get());  // Such as "ZIP 2.0 (deflation)".
  supported_ =
      archive_entry_is_encrypted(entry) == 0 && (format.ends_with("(uncompressed)") || format.ends_with("(deflation)"));
  return true;
}

void ZipReader::seek(int index) {
  if (index <= index_) rewind();
  while (index_ < index) {
    if (!next()) fail_damaged("it changed while it was being read");
  }
}

std::size_t ZipReader::unpack(char* bytes, std::size_t count) const {
  const la_ssize_t unpacked = archive_read_data(archive_.get(), bytes, count);
  if (unpacked < 0) fail_with_library_error();
  return static_cast<std::size_t>(unpacked);
}

std::string ZipReader::read(std::uint64_t count) {
  constexpr std::uint64_t kBestDeflation = 1032;
  if (!supported_) throw InputError(place_ + ": is encrypted, or packed in a way other than deflate");
  if (bytes_left_ / kBestDeflation > static_cast<std::uint64_t>(file_bytes_))
    fail_damaged("a member's size is impossible");
  if (count > bytes_left_) fail_damaged("a member ends too soon");
  block_bytes_ = std::clamp<std::uint64_t>(bytes_left_, kHeaderBlockBytes, kDataBlockBytes);
  std::string bytes(count, '\0');
  if (unpack(bytes.data(), count) < count) fail_damaged("a member ends too soon");
  bytes_left_ -= count;
  // libarchive verifies the checksum only when it is asked for more than there is.
  if (char more = 0; bytes_left_ == 0 && unpack(&more, 1) > 0) fail_damaged("a member is longer than its stated size");
  return bytes;
}

}  // namespace assay
