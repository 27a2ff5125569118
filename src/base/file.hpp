// Files that must reach the disk. Every failure is a RunError with the path and the system's reason.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "kernels/api/error.hpp"

namespace assay {

using Path = std::filesystem::path;

/// A system call on a File failed.
class FileError : public RunError {
 public:
  FileError(const std::string& message, int error_number) : RunError(message), error_number_(error_number) {}

  [[nodiscard]] int error_number() const { return error_number_; }

 private:
  int error_number_;
};

class File {
 public:
  enum class Mode : std::uint8_t { kRead, kReplace, kKeepOrCreate };

  File(Path path, Mode mode);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const;

  /// Returns the bytes read, which fall short only at the end of the file.
  [[nodiscard]] std::size_t read_at(std::uint64_t offset, std::span<char> bytes) const;

  /// Once this returns, the bytes survive a kill; after sync(), a power failure too.
  void append(std::string_view bytes) const;
  void write_at(std::uint64_t offset, std::string_view bytes) const;
  void sync() const;

  /// Network file systems may report a failed write only here.
  void close();

  enum class Lock : std::uint8_t { kTaken, kBusy, kUnsupported };

  /// The lock ends with this object or its process. A file that was removed meanwhile counts as busy.
  [[nodiscard]] Lock try_lock() const;

 private:
  [[noreturn]] void fail(std::string_view action) const;

  Path path_;
  int descriptor_ = -1;
};

/// Replaces the content in place, so a reader may see a part of it.
void write_file(const Path& path, std::string_view bytes);

/// "." for a bare name.
Path folder_of(const Path& file);

/// Under any spelling or link. They need not exist.
bool is_same_file(const Path& a, const Path& b);

/// Does nothing if it exists.
void make_folder(const Path& folder);

/// Makes the names in the folder that holds `file` survive a power failure, where the file system can.
void sync_folder_of(const Path& file);

}  // namespace assay
