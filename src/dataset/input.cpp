#include "dataset/input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "base/unpacker.hpp"
#include "chem/embedded.hpp"
#include "dataset/formats/input_file.hpp"
#include "dataset/store/parts.hpp"
#include "dataset/store/work_folder.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset {
namespace {

namespace fs = std::filesystem;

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

/// A program's folder often holds one molecule in two formats, or also in a compressed copy.
void warn_of_twins(const std::vector<std::string>& sorted_files, const Warn& warn) {
  const auto stem = [](const std::string& file) { return Path(without_compression_ending(file)).stem(); };
  const auto twin = std::ranges::adjacent_find(sorted_files, {}, stem);
  if (twin != sorted_files.end())
    warn(fmt::format("{} and {} may hold the same molecules, but both are read", twin[0], twin[1]));
}

/// Other formats count only in a folder without the primary ones: beside job.xyz, job.inp is seldom another molecule,
/// and an unfinished run of release 0.1.0 must find the molecules that it began with.
std::vector<std::string> list_folder(const Path& folder, const Path& output, const Warn& warn) {
  std::vector<std::string> files;
  std::vector<std::string> others;
  std::error_code error;
  for (const auto& item : fs::directory_iterator(folder, error)) {
    const Path path = as_result_file(item.path());
    if (path.filename().string().starts_with('.') || is_parts_folder(path) || same_file(path, output)) continue;
    std::error_code ignored;
    const bool is_file = item.is_regular_file(ignored) || !item.exists(ignored);  // A broken link must be reported.
    (path != item.path() || (is_file && is_in_primary_format(path)) ? files : others).push_back(path);
  }
  if (error) throw InputError(fmt::format("{}: {}", folder.string(), error.message()));
  const bool only_primary = !files.empty();
  if (!only_primary) {
    for (const std::string& path : std::exchange(others, {})) {
      std::error_code ignored;
      (fs::is_regular_file(path, ignored) && may_hold_molecules(path) ? files : others).push_back(path);
    }
  }
  if (files.empty()) throw InputError(fmt::format("{}: the folder holds no molecule files", folder.string()));
  if (!others.empty()) {
    const std::string listed =
        std::ranges::min(others) + (others.size() > 1 ? fmt::format(" and {} more", others.size() - 1) : "");
    warn(only_primary ? fmt::format("passing over {}: only the folder's XYZ, HDF5 and .npz files are read; to include "
                                    "files of other formats, name them as inputs",
                                    listed)
                      : "passing over what is not a molecule file: " + listed);
  }
  std::ranges::sort(files);
  files.erase(std::unique(files.begin(), files.end()), files.end());
  warn_of_twins(files, warn);
  return files;
}

void read_unfinished_run(const WorkFolder& folder, Reading& reading) {
  SavedResults results(folder, folder.read_settings(), reading.options().warn);
  results.replay([&](Entry& entry) {
    reading.emit(entry, {.charge = entry.charge, .multiplicity = entry.multiplicity});
    return !reading.full();
  });
}

void read_file(const std::string& path, Reading& reading) {
  const WorkFolder folder(path);
  if (path != kBuiltInSamples && !folder.holds_run()) {
    read_input_file(path, reading);
    return;
  }
  reading.begin_file(path);
  if (path == kBuiltInSamples) {
    std::istringstream stream(std::string(chem::embedded_text("samples/small_molecules.xyz")));
    read_xyz(stream, reading);
  } else {
    read_unfinished_run(folder, reading);
  }
  reading.end_file();
}

}  // namespace

std::vector<std::string> list_inputs(const std::vector<std::string>& paths, const Path& output, const Warn& warn) {
  if (paths.empty()) throw InputError("no input is given: name one or more molecule files, or a folder");
  std::vector<std::string> files;
  for (const std::string& given : paths) {
    const Path path = as_result_file(given == "-" ? "/dev/stdin" : given);
    if (same_file(path, output)) throw InputError(fmt::format("{} is both an input and the output", given));
    std::error_code error;
    const auto status = fs::status(path, error);
    if (given == kBuiltInSamples || is_regular_file(status) || is_fifo(status) || WorkFolder(path).holds_run()) {
      files.push_back(path);
    } else if (is_directory(status)) {
      std::ranges::move(list_folder(path, output, warn), std::back_inserter(files));
    } else {
      throw InputError(fmt::format("{}: {}", given, error ? error.message() : "is a device, not a file or a pipe"));
    }
  }
  return files;
}

void read_inputs(const std::vector<std::string>& files, const ReadOptions& options, const EntrySink& sink) {
  Reading reading(options, sink);
  for (const std::string& file : files) {
    if (reading.full()) break;
    read_file(file, reading);
  }
  reading.finish();
}

void require_rereadable(const std::vector<std::string>& files, std::string_view reason) {
  for (const std::string& file : files) {
    if (std::error_code ignored; fs::is_fifo(file, ignored))
      throw InputError(fmt::format("{} is a pipe, but {} reads the input twice; save it to a file", file, reason));
  }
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
