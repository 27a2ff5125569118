// Files that must reach the disk. Every failure is a RunError with the path and the system's reason.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace assay {

using Path = std::filesystem::path;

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

  /// Once this returns, the bytes outlive the process; after sync(), the machine too.
  void append(std::string_view bytes) const;
  void write_at(std::uint64_t offset, std::string_view bytes) const;
  void sync() const;

  /// Network file systems may report a failed write only here.
  void close();

  enum class Lock : std::uint8_t { kTaken, kBusy, kUnsupported };

  /// The lock ends with this object or its process. A file that has lost its name meanwhile counts as busy.
  [[nodiscard]] Lock try_lock() const;

 private:
  [[noreturn]] void fail(std::string_view action) const;

  Path path_;
  int descriptor_ = -1;
};

/// A file that appears whole or not at all: it is written under a draft's name, which commit() replaces.
class Draft {
 public:
  Draft(Path draft, Path destination) : draft_(std::move(draft)), destination_(std::move(destination)) {}
  ~Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  [[nodiscard]] const Path& path() const { return draft_; }

  /// Returns when the file and its new name are on the disk.
  void commit() const;

  /// Renames without waiting for the disk: for a file that can be made again.
  void publish() const;

 private:
  Path draft_;
  Path destination_;
};

/// Unless it is there.
void make_folder(const Path& folder);

/// Makes the names in the folder that holds `file` outlive the machine, where the file system can.
void sync_folder_of(const Path& file);

/// Throws InputError unless `output` can be a file in an existing, writable folder.
void require_writable(const Path& output);

}  // namespace assay
