#include "dataset/store/records.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset {
namespace {

constexpr std::string_view kMark = "\xA5SY1";
constexpr std::size_t kChecksumAt = 4;
constexpr std::size_t kKindAt = 8;
constexpr std::size_t kLengthAt = 12;
constexpr std::size_t kHeaderBytes = 16;
constexpr std::size_t kLongestPayload = 64U << 20U;

void store_word(std::string& bytes, std::size_t at, std::uint64_t value) {
  for (std::size_t i = 0; i < 4; ++i) bytes[at + i] = static_cast<char>(value >> (8 * i));
}

}  // namespace

std::uint64_t RecordWriter::add(RecordKind kind, std::string_view payload) {
  constexpr std::size_t kBufferBytes = 1U << 20U;
  if (payload.size() > kLongestPayload)
    throw RunError(fmt::format("{}: a molecule's record is too large", file_.path().string()));
  if (buffer_.size() >= kBufferBytes) flush();
  const std::size_t start = buffer_.size();
  buffer_.append(kMark).append(kHeaderBytes - kMark.size(), '\0').append(payload);
  store_word(buffer_, start + kKindAt, static_cast<std::uint64_t>(kind));
  store_word(buffer_, start + kLengthAt, payload.size());
  store_word(buffer_, start + kChecksumAt, crc32_of(std::string_view(buffer_).substr(start + kKindAt)));
  return flushed_bytes_ + start;
}

void RecordWriter::flush() {
  file_.append(buffer_);
  flushed_bytes_ += buffer_.size();
  buffer_.clear();
}

void RecordWriter::close() {
  flush();
  file_.close();
}

std::string_view RecordReader::view(std::uint64_t offset, std::size_t count) {
  if (offset < window_offset_ || offset + count > window_offset_ + window_.size()) {
    window_.resize(std::min<std::uint64_t>(std::max(count, read_ahead_bytes_), size_ - offset));
    window_.resize(file_.read_at(offset, window_));
    window_offset_ = offset;
  }
  return std::string_view(window_).substr(offset - window_offset_, count);
}

std::optional<Record> RecordReader::find(std::uint64_t offset) {
  if (offset > size_ || size_ - offset < kHeaderBytes) return std::nullopt;
  const std::string_view header = view(offset, kHeaderBytes);
  if (!header.starts_with(kMark)) return std::nullopt;
  const std::uint64_t length = little_endian(header, kLengthAt, 4);
  if (length > kLongestPayload || length > size_ - offset - kHeaderBytes) return std::nullopt;
  const std::string_view bytes = view(offset, kHeaderBytes + length);
  if (bytes.size() < kHeaderBytes || little_endian(bytes, kChecksumAt, 4) != crc32_of(bytes.substr(kKindAt)))
    return std::nullopt;
  return Record{static_cast<RecordKind>(little_endian(bytes, kKindAt, 1)), bytes.substr(kHeaderBytes), offset,
                offset + bytes.size()};
}

Record RecordReader::at(std::uint64_t offset) {
  const auto record = find(offset);
  if (!record) throw RunError(fmt::format("{} is damaged at byte {}", file_.path().string(), offset));
  return *record;
}

std::uint64_t RecordReader::scan(const std::function<void(const Record&)>& visit) {
  std::uint64_t lost = 0;
  for (std::uint64_t offset = 0; offset < size_;) {
    if (const auto record = find(offset)) {
      visit(*record);
      offset = record->end;
    } else {
      ++lost;
      ++offset;
    }
  }
  return lost;
}

}  // namespace assay::dataset
