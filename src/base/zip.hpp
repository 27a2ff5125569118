// The members of a zip archive, stored or deflated, ZIP64 included (PKWARE's APPNOTE). Failures are InputErrors.
#pragma once

#include <zlib.h>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace assay {

struct ZipMember {
  std::string name;
  std::uint64_t header_offset = 0;
  std::uint64_t packed_bytes = 0;
  std::uint64_t bytes = 0;
  std::uint64_t checksum = 0;
  std::uint64_t method = 0;
  bool encrypted = false;
};

std::vector<ZipMember> list_zip(std::istream& stream, const std::string& path);

/// Unpacks one member front to back, and verifies its checksum on reaching the end. Several may share a stream.
class ZipReader {
 public:
  ZipReader(std::istream& stream, ZipMember member, std::string place);
  ~ZipReader();
  ZipReader(const ZipReader&) = delete;
  ZipReader& operator=(const ZipReader&) = delete;

  [[nodiscard]] std::uint64_t bytes_left() const { return member_.bytes; }
  std::string read(std::uint64_t count);

 private:
  std::string next_packed(std::uint64_t most);
  void inflate_into(std::string& bytes);

  std::istream* stream_;
  ZipMember member_;  ///< Its sizes count down.
  std::string place_;
  std::uint64_t offset_ = 0;
  std::uint32_t checksum_ = 0;
  std::string packed_;
  z_stream inflater_ = {};
};

}  // namespace assay
