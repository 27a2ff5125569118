#include "report/output_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "kernels/api/error.hpp"

namespace assay::report {
namespace {

namespace fs = std::filesystem;

std::string draft_path(const std::string& path) {
  return is_written_through(path) ? path : fmt::format("{}.{}.tmp", path, getpid());
}

std::string cannot_write(const std::string& path, int error) {
  return fmt::format("cannot write {}: {}", path, std::generic_category().message(error));
}

}  // namespace

bool is_written_through(const std::string& path) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  return fs::exists(status) && !fs::is_regular_file(status);
}

void replace_file(const std::string& path, std::string_view text) {
  const std::string draft = draft_path(path);
  std::ofstream file(draft);
  file << text;
  file.close();
  if (file && (draft == path || std::rename(draft.c_str(), path.c_str()) == 0)) return;
  const int reason = errno;
  if (draft != path) unlink(draft.c_str());
  throw RunError(cannot_write(path, reason));
}

void require_writable(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw InputError(cannot_write(path, EISDIR));
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) throw InputError(cannot_write(path, errno));
  const std::string draft = draft_path(path);
  if (draft == path) return;
  if (!std::ofstream(draft)) throw InputError(cannot_write(path, errno));
  fs::remove(draft, ignored);
}

}  // namespace assay::report
