#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "tests/support/support.hpp"

namespace assay::test {

namespace fs = std::filesystem;

fs::path own_path() { return fs::read_symlink("/proc/self/exe"); }

fs::path source_path(const std::string& relative) {
  if (const char* root = std::getenv("ASSAY_SOURCE_DIR")) return fs::absolute(root) / relative;
  const fs::path beside = own_path().parent_path() / relative;
  return fs::exists(beside) ? beside : fs::path(ASSAY_SOURCE_DIR) / relative;
}

fs::path assay_path() {
  const char* chosen = std::getenv("ASSAY_BINARY");
  return chosen != nullptr ? fs::absolute(chosen) : own_path().parent_path() / "assay";
}

std::string read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

ScratchFolder::ScratchFolder() {
  std::string name = fs::temp_directory_path() / "assay-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string ScratchFolder::write(const std::string& name, const std::string& text) const {
  std::ofstream(path_ / name, std::ios::binary) << text;
  return path_ / name;
}

}  // namespace assay::test
