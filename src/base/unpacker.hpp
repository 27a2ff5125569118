// Compressed data and archives, read once from front to back through libarchive. Failures are InputErrors.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/block_stream.hpp"
#include "base/inflater.hpp"

struct archive;        // NOLINT(readability-identifier-naming): libarchive's own.
struct archive_entry;  // NOLINT(readability-identifier-naming): likewise.

namespace assay {

enum class Packing : std::uint8_t { kNone, kGzip, kXz, kBzip2, kZstd, kTar, kZip };

Packing packing_of(std::string_view head);

constexpr bool has_members(Packing packing) { return packing == Packing::kTar || packing == Packing::kZip; }

/// "a.xyz" for "a.xyz.gz".
std::string without_compression_ending(std::string name);

/// archive_read_next_header, with the member's name in UTF-8.
int read_header_as_utf8(archive* handle, archive_entry** entry);

/// Takes off one layer of packing. Compressed data counts as one member without a name.
class Unpacker {
 public:
  /// `place` begins every message.
  Unpacker(BlockStream& stream, Packing packing, std::string place);
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;

  /// Goes to the next member that is no folder, and returns its name. A link has no content.
  std::optional<std::string> next();

  /// The member's next bytes, as a BlockStream's source. Its checksum is verified on reaching the end.
  std::size_t read(std::span<char> bytes);

 private:
  [[noreturn]] void fail() const;

  BlockStream* stream_;
  Packing packing_;
  std::string place_;
  bool started_ = false;
  std::optional<Inflater> gzip_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::exception_ptr stream_error_;  ///< It must not pass through libarchive.
};

}  // namespace assay
