#include "base/zip.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <istream>
#include <limits>
#include <new>

#include "base/bytes.hpp"
#include "kernels/api/error.hpp"

namespace assay {
namespace {

constexpr std::uint64_t kStored = 0;
constexpr std::uint64_t kDeflated = 8;

[[noreturn]] void refuse(const std::string& place, std::string_view cause) {
  throw InputError(fmt::format("{}: the zip archive is damaged or cut short ({})", place, cause));
}

std::string read_at(std::istream& stream, std::uint64_t offset, std::uint64_t count, const std::string& place) {
  std::string bytes(count, '\0');
  stream.clear();
  if (!stream.seekg(static_cast<std::streamoff>(offset)) ||
      !stream.read(bytes.data(), static_cast<std::streamsize>(count))) {
    refuse(place, "data lies beyond the end of the file");
  }
  return bytes;
}

std::string read_directory(std::istream& stream, const std::string& path) {
  constexpr std::uint64_t kLongestTail = 65535 + 22 + 20;  // Comment, end record, ZIP64 locator.
  constexpr std::uint64_t kLargestDirectory = 1U << 20U;
  const auto size = static_cast<std::uint64_t>(stream.seekg(0, std::ios::end).tellg());
  const std::uint64_t tail_size = std::min(size, kLongestTail);
  const std::string tail = read_at(stream, size - tail_size, tail_size, path);
  const std::size_t end = tail.rfind("PK\x05\x06");
  if (end == std::string::npos) refuse(path, "its directory is missing");
  std::uint64_t bytes = little_endian(tail, end + 12, 4);
  std::uint64_t offset = little_endian(tail, end + 16, 4);
  if (end >= 20 && tail.compare(end - 20, 4, "PK\x06\x07") == 0) {
    const std::string wide = read_at(stream, little_endian(tail, end - 12, 8), 56, path);
    bytes = little_endian(wide, 40, 8);
    offset = little_endian(wide, 48, 8);
  }
  if (bytes > kLargestDirectory) throw InputError(fmt::format("{}: the zip archive has too many members", path));
  return read_at(stream, offset, bytes, path);
}

/// Fields that overflow 32 bits stand, in this order, in the extra field with tag 1.
void widen(ZipMember& member, std::string_view extra) {
  while (extra.size() >= 4 && little_endian(extra, 0, 2) != 1) {
    extra.remove_prefix(std::min<std::size_t>(extra.size(), 4 + little_endian(extra, 2, 2)));
  }
  std::size_t at = 4;
  for (std::uint64_t* field : {&member.bytes, &member.packed_bytes, &member.header_offset}) {
    if (*field != std::numeric_limits<std::uint32_t>::max()) continue;
    *field = little_endian(extra, at, 8);
    at += 8;
  }
}

}  // namespace

std::vector<ZipMember> list_zip(std::istream& stream, const std::string& path) {
  constexpr std::size_t kFixedPart = 46;
  const std::string directory = read_directory(stream, path);
  std::vector<ZipMember> members;
  for (std::string_view rest = directory; !rest.empty();) {
    const std::size_t name_size = little_endian(rest, 28, 2);
    const std::size_t extra_size = little_endian(rest, 30, 2);
    const std::size_t size = kFixedPart + name_size + extra_size + little_endian(rest, 32, 2);
    if (!rest.starts_with("PK\x01\x02") || size > rest.size()) refuse(path, "its directory is unreadable");
    members.push_back({.name = std::string(rest.substr(kFixedPart, name_size)),
                       .header_offset = little_endian(rest, 42, 4),
                       .packed_bytes = little_endian(rest, 20, 4),
                       .bytes = little_endian(rest, 24, 4),
                       .checksum = little_endian(rest, 16, 4),
                       .method = little_endian(rest, 10, 2),
                       .encrypted = (little_endian(rest, 8, 2) & 1U) != 0});
    widen(members.back(), rest.substr(kFixedPart + name_size, extra_size));
    rest.remove_prefix(size);
  }
  return members;
}

ZipReader::ZipReader(std::istream& stream, ZipMember member, std::string place)
    : stream_(&stream), member_(std::move(member)), place_(std::move(place)) {
  constexpr std::size_t kFixedPart = 30;
  constexpr std::uint64_t kBestDeflation = 1032;
  if (member_.encrypted || (member_.method != kStored && member_.method != kDeflated)) {
    throw InputError(fmt::format("{}: is encrypted, or packed in a way that NumPy and PyTorch do not use", place_));
  }
  const std::string header = read_at(stream, member_.header_offset, kFixedPart, place_);
  if (!header.starts_with("PK\x03\x04")) refuse(place_, "a member's header is missing");
  offset_ = member_.header_offset + kFixedPart + little_endian(header, 26, 2) + little_endian(header, 28, 2);
  const auto file_size = static_cast<std::uint64_t>(stream.seekg(0, std::ios::end).tellg());
  if (member_.packed_bytes > file_size ||
      member_.bytes / (member_.method == kStored ? 1 : kBestDeflation) > member_.packed_bytes) {
    refuse(place_, "a member's size is impossible");
  }
  if (inflateInit2(&inflater_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
}

ZipReader::~ZipReader() { inflateEnd(&inflater_); }

std::string ZipReader::next_packed(std::uint64_t most) {
  std::string bytes = read_at(*stream_, offset_, std::min(most, member_.packed_bytes), place_);
  offset_ += bytes.size();
  member_.packed_bytes -= bytes.size();
  return bytes;
}

void ZipReader::inflate_into(std::string& bytes) {
  constexpr std::uint64_t kBlockBytes = 1U << 16U;
  inflater_.next_out = reinterpret_cast<Bytef*>(bytes.data());
  inflater_.avail_out = static_cast<uInt>(bytes.size());
  while (inflater_.avail_out > 0) {
    if (inflater_.avail_in == 0) {
      packed_ = next_packed(kBlockBytes);
      inflater_.next_in = reinterpret_cast<Bytef*>(packed_.data());
      inflater_.avail_in = static_cast<uInt>(packed_.size());
    }
    const int status = inflate(&inflater_, Z_NO_FLUSH);
    if (status != Z_OK && (status != Z_STREAM_END || inflater_.avail_out > 0))
      refuse(place_, "a member does not unpack");
  }
}

std::string ZipReader::read(std::uint64_t count) {
  if (count > member_.bytes || count > std::numeric_limits<uInt>::max()) refuse(place_, "a member ends too soon");
  std::string bytes = member_.method == kStored ? next_packed(count) : std::string(count, '\0');
  if (member_.method == kDeflated) inflate_into(bytes);
  member_.bytes -= count;
  checksum_ = crc32_of(bytes, checksum_);
  if (member_.bytes == 0 && checksum_ != member_.checksum) refuse(place_, "a member's checksum is wrong");
  return bytes;
}

}  // namespace assay
