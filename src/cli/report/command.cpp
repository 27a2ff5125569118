// assay report: a page, a table or metrics from JSON results and files of DFT results.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <iterator>
#include <nlohmann/json.hpp>

#include "base/atomic_file.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "cli/command.hpp"
#include "cli/report/archive.hpp"
#include "cli/report/exports.hpp"
#include "cli/report/labels.hpp"
#include "dataset/store/work_folder.hpp"
#include "kernels/api/error.hpp"
#include "report/page.hpp"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

/// Of all results together. Browsers hold no text of more than 512 MiB.
constexpr std::size_t kMostBytes = std::size_t{256} << 20;

struct ExportFormat {
  std::string_view extension;
  dataset::Content content;
  std::string (*write)(const report::Fleet& fleet);
};

constexpr auto kExportFormats = std::to_array<ExportFormat>({{".csv", dataset::Content::kRateTable, fleet_csv},
                                                             {".prom", dataset::Content::kMetrics, fleet_metrics},
                                                             {".xml", dataset::Content::kTestReport, fleet_junit}});

class ReportCommand final : public Command {
 public:
  void declare(Options& options) override {
    options.positional("result", paths_);
    options.text("output,o", "FILE", output_,
                 "the page; or by its ending .csv the rates, .prom metrics for Prometheus, .xml JUnit");
    options.real("decline", least_decline_, 0.001, 1, "flag a rate that has fallen by more than this fraction");
  }

  void prepare(Context& context) override {
    if (paths_.empty()) throw InputError("no result is given: name a JSON or HDF5 result, or a folder of results");
    context.world.on_root([&] {
      std::error_code ignored;
      for (std::string& path : paths_) {
        if (fs::exists(fs::path(path) / "result.json", ignored)) path = fs::path(path) / "result.json";
        if (!fs::is_directory(path, ignored)) continue;
        std::ranges::move(list_archive(path), std::back_inserter(archive_));
        path.clear();
      }
      std::erase(paths_, "");
      for (const std::vector<std::string>& files : {paths_, archive_}) {
        for (const std::string& path : files) {
          if (fs::equivalent(path, context.json_path, ignored)) throw InputError("--json would overwrite " + path);
        }
      }
      refuse_to_replace_a_result();
      context.claim_output(output_, format() == nullptr ? dataset::Content::kPage : format()->content);
    });
  }

  report::Status run(Context& context) override {
    context.world.on_root([&] { write(context); });
    context.console.progress(fmt::format("Wrote {}", output_));
    return report::Status::kPassed;
  }

 private:
  /// Null for the page.
  [[nodiscard]] const ExportFormat* format() const {
    const std::string extension = lower_case(fs::path(output_).extension().string());
    const auto* found = std::ranges::find(kExportFormats, extension, &ExportFormat::extension);
    return found == kExportFormats.end() ? nullptr : found;
  }

  /// Such a result would hide all that follow it.
  static void distrust_future_dates(std::vector<report::Digest>& digests, Context& context) {
    const double tomorrow = static_cast<double>(std::time(nullptr)) + 86400;
    std::vector<std::string> names;
    for (report::Digest& digest : digests) {
      if (digest.time <= tomorrow) continue;
      digest.time = 0;
      names.push_back(digest.name);
    }
    if (names.empty()) return;
    context.warn(fmt::format("results dated in the future count as the oldest: {}{}", names.front(),
                             names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : ""));
  }

  [[nodiscard]] report::Fleet read_fleet(const std::vector<report::PageInput>& inputs, Context& context) const {
    constexpr std::size_t kMostWarnings = 10;
    std::vector<std::string> skipped;
    std::vector<report::Digest> digests = digest_archive(archive_, skipped);
    for (const report::PageInput& input : inputs)
      digests.push_back(report::digest_result(input.name, report::parse_result(input)));
    if (digests.empty()) throw InputError("no file is a result: " + skipped.front());
    for (std::size_t i = 0; i < std::min(skipped.size(), kMostWarnings); ++i) context.warn("left out: " + skipped[i]);
    if (skipped.size() > kMostWarnings)
      context.warn(fmt::format("left out: {} more files", skipped.size() - kMostWarnings));
    distrust_future_dates(digests, context);
    return report::Fleet(std::move(digests), least_decline_);
  }

  void write(Context& context) const {
    std::vector<report::PageInput> inputs = read_results();
    const report::Fleet fleet = read_fleet(inputs, context);
    if (format() != nullptr) {
      replace_file(output_, format()->write(fleet));
    } else {
      std::ranges::move(read_telling_results(fleet, archive_), std::back_inserter(inputs));
      replace_file(output_, report::make_page(inputs, 0, &fleet));
    }
    if (!is_written_through(output_)) context.console.print(fleet_summary(fleet));
  }

  /// Catches `assay report -o *.json`.
  void refuse_to_replace_a_result() const {
    std::error_code ignored;
    bool is_result = lower_case(fs::path(output_).extension().string()) == ".json";
    for (const std::string& path : paths_) is_result = is_result || fs::equivalent(path, output_, ignored);
    if (is_result) {
      throw InputError(fmt::format("-o names the page, not a result such as {}: give a name in .html", output_));
    }
  }

  [[nodiscard]] std::vector<report::PageInput> read_results() const {
    std::vector<report::PageInput> inputs;
    std::size_t bytes = 0;
    for (const std::string& path : paths_) {
      const dataset::Content content = dataset::content_of(path);
      if (content == dataset::Content::kDftResults || dataset::WorkFolder(path).holds_run()) {
        if (format() != nullptr)
          throw InputError(fmt::format("{} holds molecules, which `assay convert` writes as a table", path));
        inputs.push_back({path, describe_labels(path)});
        continue;
      }
      if (content == dataset::Content::kMoleculeSet)
        throw InputError(fmt::format("{} holds molecules but no results: `assay dft` computes them", path));
      const std::string too_large = fmt::format(
          "{} is too large: a page holds {} MiB of results, unless you name their folder", path, kMostBytes >> 20);
      inputs.push_back({path, read_text_file(path, kMostBytes - bytes, too_large)});
      bytes += inputs.back().json.size();
    }
    return inputs;
  }

  std::vector<std::string> paths_;
  std::vector<std::string> archive_;  ///< The files of the folders that hold many results.
  double least_decline_ = report::kDefaultDecline;
  std::string output_ = "report.html";
};

}  // namespace

std::unique_ptr<Command> make_report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace assay::cli
