#include "cli/report/archive.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "kernels/api/error.hpp"

namespace assay::cli {
namespace {

report::PageInput read_archived(const std::string& path) {
  return {path, read_text_file(path, std::size_t{256} << 20, path + " is larger than 256 MiB")};
}

}  // namespace

std::vector<std::string> list_archive(const std::string& folder) {
  std::vector<std::string> files;
  try {
    // What cannot be opened is listed too, so that reading it gives a warning.
    for (std::filesystem::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
      std::error_code error;
      const bool is_closed = entry->is_directory(error) && access(entry->path().c_str(), R_OK | X_OK) != 0;
      if (is_closed) entry.disable_recursion_pending();
      const bool is_json = lower_case(entry->path().extension().string()) == ".json";
      if (is_closed || (is_json && (entry->is_regular_file(error) || error))) files.push_back(entry->path());
    }
  } catch (const std::filesystem::filesystem_error& error) {
    throw InputError(fmt::format("cannot read all of {}: {}", folder, error.code().message()));
  }
  if (files.empty()) throw InputError(fmt::format("the folder {} holds no result.json, nor any other *.json", folder));
  std::ranges::sort(files);
  return files;
}

std::vector<report::Digest> digest_archive(const std::vector<std::string>& files, std::vector<std::string>& skipped) {
  std::vector<report::Digest> digests(files.size());
  std::vector<std::string> errors(files.size());
#pragma omp parallel for schedule(dynamic)
  for (std::size_t i = 0; i < files.size(); ++i) {
    try {
      digests[i] = report::digest_result(files[i], report::parse_result(read_archived(files[i])));
    } catch (const std::exception& error) {
      errors[i] = error.what();
    }
  }
  std::erase_if(digests, [](const report::Digest& digest) { return digest.name.empty(); });
  std::erase(errors, "");
  skipped.insert(skipped.end(), errors.begin(), errors.end());
  return digests;
}

std::vector<report::PageInput> read_telling_results(const report::Fleet& fleet, const std::vector<std::string>& files) {
  constexpr std::size_t kMostResults = 8;
  constexpr std::size_t kEnoughBytes = 16 << 20;
  std::vector<int> wanted = {static_cast<int>(fleet.results.size()) - 1};
  for (const report::Grade grade : {report::Grade::kFail, report::Grade::kWarn}) {
    for (const auto& [outcome, result] : fleet.outcomes) {
      if (outcome.grade == grade) wanted.push_back(result);
    }
  }
  std::set<std::string> unread(files.begin(), files.end());
  std::vector<report::PageInput> inputs;
  std::size_t bytes = 0;
  for (const int result : wanted) {
    if (inputs.size() == kMostResults || bytes > kEnoughBytes) break;
    const std::string& path = fleet.results[result].name;
    if (unread.erase(path) > 0) bytes += inputs.emplace_back(read_archived(path)).json.size();
  }
  return inputs;
}

}  // namespace assay::cli
