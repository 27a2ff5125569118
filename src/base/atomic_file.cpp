#include "base/atomic_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

namespace assay {
namespace {

namespace fs = std::filesystem;

std::string cannot_write(const Path& path, int error_number) {
  return fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(error_number));
}

}  // namespace

AtomicFile::AtomicFile(const Path& destination)
    : AtomicFile(fmt::format("{}.{}.tmp", destination.string(), ::getpid()), destination) {}

AtomicFile::~AtomicFile() { ::unlink(temporary_.c_str()); }

void AtomicFile::commit() const {
  File(temporary_, File::Mode::kRead).sync();
  publish();
  sync_folder_of(destination_);
}

void AtomicFile::publish() const {
  std::error_code error;
  fs::rename(temporary_, destination_, error);
  if (error) throw RunError(cannot_write(destination_, error.value()));
}

void require_writable(const Path& output) {
  std::error_code ignored;
  const auto status = fs::status(output, ignored);
  if (!output.has_filename() || (exists(status) && !is_regular_file(status))) {
    throw InputError(fmt::format("the output '{}' must be a file, not a folder or a device", output.string()));
  }
  if (::access((folder_of(output) / ".").c_str(), W_OK | X_OK) != 0) {
    const std::string reason = std::generic_category().message(errno);
    throw InputError(fmt::format("cannot write {} in the folder {}: {}", output.filename().string(),
                                 folder_of(output).string(), reason));
  }
}

bool is_written_through(const Path& path) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  return fs::exists(status) && !fs::is_regular_file(status);
}

void replace_file(const Path& path, std::string_view bytes, const std::function<void()>& before_renaming) {
  try {
    if (is_written_through(path)) {
      write_file(path, bytes);
    } else {
      const AtomicFile file(path);
      write_file(file.path(), bytes);
      before_renaming();
      file.publish();
    }
  } catch (const FileError& error) {
    throw RunError(cannot_write(path, error.error_number()));  // The user does not know the temporary name.
  }
}

void require_replaceable(const Path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw InputError(cannot_write(path, EISDIR));
  if (::access(path.c_str(), W_OK) != 0 && errno != ENOENT) throw InputError(cannot_write(path, errno));
  try {
    if (!is_written_through(path)) write_file(AtomicFile(path).path(), "");
  } catch (const FileError& error) {
    throw InputError(cannot_write(path, error.error_number()));
  }
}

}  // namespace assay
