// The members of a zip archive, stored or deflated, through libarchive. Failures are InputErrors.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>

struct archive;  // NOLINT(readability-identifier-naming): libarchive's own.

namespace assay {

/// A cursor that visits the members in the order in which they lie in the file. Several may share a stream.
class ZipReader {
 public:
  /// Stands before the first member. `place` begins every message. libarchive cannot jump to a member, so reaching
  /// one costs time for each before it; an archive of more than `most_members` is refused.
  ZipReader(std::istream& stream, std::string place, int most_members);
  ZipReader(const ZipReader&) = delete;
  ZipReader& operator=(const ZipReader&) = delete;

  /// False after the last member.
  bool next();

  /// Goes to the start of a member that next() has found before, here or in another reader.
  void seek(int index);

  // Of the current member.
  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t bytes_left() const { return bytes_left_; }

  /// The member's next bytes. Its checksum is verified on reaching the end.
  std::string read(std::uint64_t count);

 private:
  struct Free {
    void operator()(archive* handle) const;
  };

  void rewind();
  std::int64_t read_block(const void** block);
  [[nodiscard]] std::size_t unpack(char* bytes, std::size_t count) const;
  [[noreturn]] void fail_damaged(std::string_view cause) const;
  [[noreturn]] void fail_with_library_error() const;

  std::istream* stream_;
  std::string place_;
  int most_members_;
  std::int64_t file_bytes_;
  std::int64_t offset_ = 0;  ///< Of libarchive's next read.
  std::size_t block_bytes_ = 0;
  std::string block_;
  std::unique_ptr<archive, Free> archive_;
  int index_ = -1;
  std::string name_;
  std::uint64_t bytes_left_ = 0;
  bool supported_ = false;
};

}  // namespace assay
