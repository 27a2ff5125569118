#include "base/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace assay {
namespace {

int flags_of(File::Mode mode) {
  if (mode == File::Mode::kRead) return O_RDONLY;
  return O_CREAT | (mode == File::Mode::kReplace ? O_WRONLY | O_TRUNC : O_RDWR);
}

}  // namespace

File::File(Path path, Mode mode)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags_of(mode) | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail("open");
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::fail(std::string_view action) const {
  const int number = errno;
  throw FileError(fmt::format("cannot {} {}: {}", action, path_.string(), std::generic_category().message(number)),
                  number);
}

std::uint64_t File::size() const {
  struct stat status = {};
  if (::fstat(descriptor_, &status) != 0) fail("examine");
  return static_cast<std::uint64_t>(status.st_size);
}

std::size_t File::read_at(std::uint64_t offset, std::span<char> bytes) const {
  std::size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t count = ::pread(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail("read");
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return done;
}

void File::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail("write");
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void File::write_at(std::uint64_t offset, std::string_view bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = ::pwrite(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) fail("write");
    if (count > 0) done += static_cast<std::size_t>(count);
  }
}

void File::sync() const {
  if (::fdatasync(descriptor_) != 0 && errno != EINVAL) fail("write");
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail("write");
}

File::Lock File::try_lock() const {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0) return errno == EWOULDBLOCK ? Lock::kBusy : Lock::kUnsupported;
  struct stat held = {};
  struct stat named = {};
  const bool same =
      ::fstat(descriptor_, &held) == 0 && ::stat(path_.c_str(), &named) == 0 && held.st_ino == named.st_ino;
  return same ? Lock::kTaken : Lock::kBusy;
}

void write_file(const Path& path, std::string_view bytes) {
  File file(path, File::Mode::kReplace);
  file.append(bytes);
  file.close();
}

Path folder_of(const Path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

bool is_same_file(const Path& a, const Path& b) {
  if (a.empty() || b.empty()) return false;
  std::error_code error;
  if (std::filesystem::equivalent(a, b, error)) return true;
  const auto resolved = [&](const Path& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  };
  return resolved(a) == resolved(b) && !error;
}

void make_folder(const Path& folder) {
  std::error_code error;
  std::filesystem::create_directory(folder, error);
  if (error) throw RunError(fmt::format("cannot make the folder {}: {}", folder.string(), error.message()));
}

void sync_folder_of(const Path& file) {
  const Path folder = folder_of(file);
  if (::access(folder.c_str(), R_OK) == 0) File(folder, File::Mode::kRead).sync();
}

}  // namespace assay
