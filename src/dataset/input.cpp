#include "dataset/input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <sstream>

#include "base/text.hpp"
#include "chem/embedded.hpp"
#include "dataset/formats/hdf5/input.hpp"
#include "dataset/store/parts.hpp"
#include "dataset/store/work_folder.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset {
namespace {

namespace fs = std::filesystem;

enum class Format : std::uint8_t { kText, kHdf5, kZip, kCompressed };

std::ifstream open_input(const std::string& path) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) {
    const std::string reason = std::generic_category().message(errno);
    throw InputError(fmt::format("{}: {}", path, reason));
  }
  return stream;
}

Format format_of(std::istream& stream, const std::string& path) {
  std::string head(4, '\0');
  stream.read(head.data(), std::ssize(head));
  stream.clear();
  stream.seekg(0);
  if (head == "PK\x03\x04") return Format::kZip;
  for (const std::string_view mark : {"\x1F\x8B", "BZh", "\xFD\x37zX", "\x28\xB5\x2F\xFD"}) {
    if (head.starts_with(mark)) return Format::kCompressed;
  }
  return head == "\x89HDF" || hdf5::is_hdf5(path) ? Format::kHdf5 : Format::kText;
}

/// True for molecule files, also broken ones; false for the notes and scripts that may lie beside them.
bool may_hold_molecules(const Path& file) {
  constexpr std::array<std::string_view, 5> kEndings = {".xyz", ".extxyz", ".npz", ".h5", ".hdf5"};
  if (std::ranges::find(kEndings, lower_case(file.extension().string())) != kEndings.end()) return true;
  std::ifstream stream = open_input(file);
  const Format format = format_of(stream, file);
  return format == Format::kText ? looks_like_xyz(stream) : format != Format::kCompressed;
}

bool same_file(const Path& a, const Path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored) ||
         (a.filename() == b.filename() &&
          fs::weakly_canonical(fs::absolute(a), ignored) == fs::weakly_canonical(fs::absolute(b), ignored));
}

/// OUT.h5 for the folder OUT.h5.work of an unfinished run; any other path as it is.
Path as_result_file(const Path& path) {
  Path folder = path.has_filename() ? path : path.parent_path();
  if (folder.extension() != WorkFolder::kEnding) return path;
  const Path output = folder.replace_extension();
  return WorkFolder(output).holds_run() ? output : path;
}

std::vector<std::string> list_folder(const Path& folder, const Path& output, const Warn& warn) {
  std::vector<std::string> files;
  std::vector<std::string> others;
  std::error_code error;
  for (const auto& item : fs::directory_iterator(folder, error)) {
    const Path path = as_result_file(item.path());
    if (path.filename().string().starts_with('.') || is_parts_folder(path) || same_file(path, output)) continue;
    std::error_code ignored;
    const bool is_file = item.is_regular_file(ignored) || !item.exists(ignored);  // A broken link must be reported.
    (path != item.path() || (is_file && may_hold_molecules(path)) ? files : others).push_back(path);
  }
  if (error) throw InputError(fmt::format("{}: {}", folder.string(), error.message()));
  if (files.empty()) throw InputError(fmt::format("{}: the folder holds no XYZ, HDF5 or .npz files", folder.string()));
  if (!others.empty()) {
    warn(fmt::format("passing over what is not a molecule file: {}{}", std::ranges::min(others),
                     others.size() > 1 ? fmt::format(" and {} more", others.size() - 1) : ""));
  }
  std::ranges::sort(files);
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return files;
}

void read_unfinished_run(const WorkFolder& folder, Reading& reading) {
  SavedResults results(folder, folder.read_settings(), reading.options().warn);
  results.replay([&](Entry& entry) {
    reading.emit(entry, {.charge = entry.charge, .multiplicity = entry.multiplicity});
    return !reading.full();
  });
}

void read_file(Reading& reading) {
  const std::string& path = reading.path();
  if (path == kBuiltInSamples) {
    std::istringstream stream(std::string(chem::embedded_text("samples/small_molecules.xyz")));
    read_xyz(stream, reading);
    return;
  }
  if (const WorkFolder folder(path); folder.holds_run()) {
    read_unfinished_run(folder, reading);
    return;
  }
  std::ifstream stream = open_input(path);
  switch (format_of(stream, path)) {
    case Format::kHdf5:
      read_hdf5(reading);
      return;
    case Format::kZip:
      read_npz(stream, reading);
      break;
    case Format::kText:
      read_xyz(stream, reading);
      break;
    case Format::kCompressed:
      throw InputError(fmt::format("{}: the file is compressed; unpack it first", path));
  }
  if (reading.count_in_file() == 0) throw InputError(fmt::format("{}: the file holds no molecules", path));
}

}  // namespace

std::vector<std::string> list_inputs(const std::vector<std::string>& paths, const Path& output, const Warn& warn) {
  if (paths.empty()) throw InputError("no input is given: name one or more molecule files, or a folder");
  std::vector<std::string> files;
  for (const std::string& given : paths) {
    const Path path = as_result_file(given);
    if (same_file(path, output)) throw InputError(fmt::format("{} is both an input and the output", given));
    std::error_code error;
    const auto status = fs::status(path, error);
    if (given == kBuiltInSamples || is_regular_file(status) || WorkFolder(path).holds_run()) {
      files.push_back(path);
    } else if (is_directory(status)) {
      std::ranges::move(list_folder(path, output, warn), std::back_inserter(files));
    } else {
      throw InputError(fmt::format("{}: {}", given, error ? error.message() : "is a pipe or a device, not a file"));
    }
  }
  return files;
}

void read_inputs(const std::vector<std::string>& files, const ReadOptions& options, const EntrySink& sink) {
  Reading reading(options, sink);
  for (const std::string& file : files) {
    if (reading.full()) break;
    reading.begin_file(file);
    read_file(reading);
    reading.end_file();
  }
  reading.finish();
}

std::optional<Settings> settings_of(const std::string& file) {
  const WorkFolder folder(file);
  return folder.holds_run() ? folder.read_settings() : read_result_settings(file);
}

std::vector<Path> parts_owned_by(const Path& output) {
  std::vector<Path> folders;
  for (const auto read : {settings_of, read_result_settings}) {
    try {
      const Path folder = parts_folder(output, read(output).value_or(Settings()));
      if (owns_parts(output, folder)) folders.push_back(folder);
    } catch (const InputError&) {
      continue;  // An unreadable file has no known folder of parts.
    }
  }
  return folders;
}

}  // namespace assay::dataset
