// Output files that a reader sees either whole or not at all.
#pragma once

#include <functional>
#include <string_view>

#include "base/file.hpp"

namespace assay {

/// A file that is written under a temporary name and then renamed. If it is not, the temporary file is removed.
class AtomicFile {
 public:
  /// The temporary file is DESTINATION.PID.tmp.
  explicit AtomicFile(const Path& destination);
  AtomicFile(Path temporary, Path destination)
      : temporary_(std::move(temporary)), destination_(std::move(destination)) {}
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  /// Where to write.
  [[nodiscard]] const Path& path() const { return temporary_; }

  /// Renames, and returns when the file and its new name are on the disk.
  void commit() const;

  /// Renames without waiting for the disk: for a file that can be made again.
  void publish() const;

 private:
  Path temporary_;
  Path destination_;
};

/// Throws InputError unless `output` can be a regular file in an existing, writable folder.
void require_writable(const Path& output);

/// A pipe, a device or a link such as /dev/stdout: it cannot be replaced, so it should be written only once.
bool is_written_through(const Path& path);

/// Replaces the file through an AtomicFile, or writes into it if is_written_through(). Throws RunError.
void replace_file(const Path& path, std::string_view bytes, const std::function<void()>& before_renaming = [] {});

/// Throws InputError unless replace_file() can write there. Leaves an existing file as it is.
void require_replaceable(const Path& path);

}  // namespace assay
