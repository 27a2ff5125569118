// assay check and assay burn
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <exception>

#include "base/atomic_file.hpp"
#include "base/text.hpp"
#include "cli/check/merge.hpp"
#include "cli/check/options.hpp"
#include "cli/check/output.hpp"
#include "sweep/design.hpp"

namespace assay::cli {
namespace {

using health::Mode;
using health::Verdict;

std::string time_stamp() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y%m%d-%H%M%S", &parts)};
}

class HealthCommand : public Command {
 public:
  [[nodiscard]] bool outlives_device_errors() const override { return true; }

  [[nodiscard]] std::string default_json_path() const override { return json_path_; }
  [[nodiscard]] std::string default_page_path() const override { return page_path_; }

  void prepare(Context& context) override {
    shared.resolve();
    for (const auto& floor : shared.plan.limits.least) {
      if (std::ranges::none_of(shared.plan.tests, [&](const health::Test* test) { return test->name == floor.first; }))
        context.warn(fmt::format("--min-{0} has no effect, since the test {0} is not chosen", floor.first));
    }
    if (shared.plan.mode == Mode::kPassive) return;  // It may run every minute.
    if (context.json_path.empty() && !shared.list) name_result(context);
    std::filesystem::path result = context.json_path.empty() ? json_path_ : context.json_path;
    if (result.extension() == ".json") page_path_ = result.replace_extension(".html");
  }

  report::Status run(Context& context) override {
    if (shared.list) {
      context.console.print(shared.listing());
      return report::Status::kPassed;
    }
    health::Report report;
    try {
      report = examine(context);
    } catch (const std::exception& error) {
      context.result.note_failure({kExitRunError, error.what()});  // A plan may go on after it.
      throw;
    }
    record(context, report);
    context.result.on_failure({});
    context.console.print(health_text(report, shared.plan.mode));
    const Verdict verdict = health::Verdicts(report).overall;
    if (verdict == Verdict::kFail) return report::Status::kFailed;
    if (!report.finished) return report::Status::kInterrupted;
    return verdict == Verdict::kWarn && shared.strict ? report::Status::kFailed : report::Status::kPassed;
  }

 protected:
  virtual health::Report examine(Context& context) = 0;

  void record(Context& context, const health::Report& report) const {
    record_health(context.result, report, shared.plan.mode, duration_seconds);
    context.result.on_failure([&result = context.result, so_far = report, mode = shared.plan.mode,
                               seconds = duration_seconds](const cluster::Failure& failure) mutable {
      std::string_view message = failure.message;
      health::record_failure(so_far, std::string(take_line(message)), failure.suspects);
      record_health(result, so_far, mode, seconds);
    });
  }

  CheckOptions shared;
  double duration_seconds = 0;  ///< Of a burn-in.

 private:
  /// Collective. The host and the time keep runs that share a folder apart.
  void name_result(Context& context) {
    if (context.world.is_root()) {
      const std::string path = fmt::format("{}-{}-{}.json", shared.plan.mode == Mode::kBurn ? "burn" : "check",
                                           context.world.ranks().front().host, time_stamp());
      try {
        require_replaceable(path);
        json_path_ = path;
      } catch (const InputError& error) {
        context.warn(fmt::format("{}; without --json FILE the result is only printed", error.what()));
      }
    }
    context.world.broadcast(json_path_);
  }

  std::string json_path_;
  std::string page_path_;
};

Mode parse_mode(const std::string& text) {
  const std::string word = lower_case(text);
  for (const Mode mode : {Mode::kPassive, Mode::kQuick, Mode::kMedium, Mode::kDeep, Mode::kNetwork}) {
    if (word == kModeWords[static_cast<int>(mode)]) return mode;
  }
  throw InputError(excerpt(text) + " is none of passive, quick, medium, deep and network");
}

class CheckCommand final : public HealthCommand {
 public:
  void declare(Options& options) override {
    options.add({"mode", "passive|quick|medium|deep|network",
                 "passive only reads sensors and counters, and is safe beside a job; quick takes seconds, medium about "
                 "3 minutes and deep about 10; network tests each adapter",
                 "quick", [this](const std::string& text) { shared.plan.mode = parse_mode(text); }});
    options.text("baseline", "FILE", baseline_path_, "judge against this earlier --json result, not the specification");
    options.text("folder", "DIR", shared.plan.folder, "also test the rates of writing and reading in this folder");
    shared.declare(options);
  }

  int choose_placement(cluster::DeviceChoice& device) override {
    if (shared.plan.mode == Mode::kPassive) device = cluster::parse_device_choice("cpu");
    has_own_launch_ = true;
    return 1;
  }

  void prepare(Context& context) override {
    HealthCommand::prepare(context);
    if (shared.plan.mode == Mode::kNetwork) {
      if (!has_own_launch_)
        throw InputError("mode = network needs a launch of its own, since it would keep the other steps off NVLink");
      context.world.force_network();
    }
    const auto is_pairs = [](const health::Test* test) { return std::string_view(test->name) == "pairs"; };
    // A mistake in the design would otherwise show only when that test runs, and count against the nodes.
    if (std::ranges::any_of(shared.plan.tests, is_pairs)) {
      if (const std::string note = sweep::find_design(context.world).note; !note.empty()) context.warn(note);
    }
    if (shared.plan.mode == Mode::kPassive) require_passive_launch();
    if (!shared.plan.folder.empty()) context.world.together([&] { require_folder(); });
    if (baseline_path_.empty()) return;
    std::vector<health::BaselineFigure>& baseline = shared.plan.limits.baseline;
    context.world.on_root([&] { baseline = read_baseline(baseline_path_, shared.plan.mode); });
    context.world.broadcast_values(baseline);
  }

 private:
  void require_passive_launch() const {
    if (!has_own_launch_) throw InputError("mode = passive needs a launch of its own, since it must open no GPU");
    if (!baseline_path_.empty()) throw InputError("--mode passive measures no rate, so it takes no --baseline");
    if (shared.plan.injection != health::Injection::kNone)
      throw InputError("--mode passive gives the GPUs no work, so it takes no --inject");
  }

  void require_folder() const {
    std::error_code ignored;
    if (!std::filesystem::is_directory(shared.plan.folder, ignored))
      throw InputError(fmt::format("--folder names {}, which is no folder", shared.plan.folder));
  }

  health::Report examine_passively(Context& context) const {
    health::Report report = health::run_passive_check(context.world, shared.plan);
    std::vector<cluster::RankInfo> ranks;
    ranks.reserve(report.rank_facts.size());
    for (const health::RankFacts& facts : report.rank_facts) ranks.push_back(facts.placement);
    context.result.set_ranks(ranks);
    return report;
  }

  health::Report examine(Context& context) override {
    if (shared.plan.mode == Mode::kPassive) return examine_passively(context);
    return health::run_check(context.world, shared.plan, [&](const health::Report& report) {
      record(context, report);
      if (!report.results.empty()) context.console.progress("check: " + progress_line(report.results.back()));
    });
  }

  std::string baseline_path_;
  bool has_own_launch_ = false;
};

class BurnCommand final : public HealthCommand {
 public:
  void declare(Options& options) override {
    shared.plan.mode = Mode::kBurn;
    options.add({"duration", "DURATION", "how long to cycle through the loads (default: 10m, or 5s on the CPU)", "",
                 [this](const std::string& text) {
                   duration_seconds = parse_duration(text);
                   if (duration_seconds <= 0) throw InputError("must be above 0");
                 }});
    options.flag("merge", merges_, "run nothing, but join the JSON results that follow, of nodes that burnt in apart");
    options.positional("result", results_);
    shared.declare(options);
  }

  int choose_placement(cluster::DeviceChoice& device) override {
    if (merges_) device = cluster::parse_device_choice("cpu");
    return 1;
  }

  void prepare(Context& context) override {
    if (merges_ && results_.empty()) throw InputError("--merge needs the nodes' JSON results");
    if (!merges_ && !results_.empty()) throw InputError("unexpected argument " + excerpt(results_.front()));
    HealthCommand::prepare(context);
    if (merges_) context.world.together([&] { merged_ = merge_burns(results_, shared.plan.limits); });
    if (std::ranges::none_of(shared.plan.tests, [](const health::Test* test) { return test->make != nullptr; })) {
      throw InputError("--only and --skip leave no load to burn in with");
    }
    const auto has_gpu = [](const cluster::RankInfo& rank) { return rank.device.backend == device::Backend::kCuda; };
    if (duration_seconds == 0) duration_seconds = std::ranges::any_of(context.world.ranks(), has_gpu) ? 600 : 5;
  }

 private:
  health::Report examine(Context& context) override {
    if (merges_) {
      duration_seconds = merged_.duration_seconds;
      context.result.set_ranks(merged_.ranks);
      for (const std::string& warning : merged_.warnings) context.result.add_warning(warning);
      return merged_.report;
    }
    context.world.control().set_stoppable(true);
    double next_line = 0;
    std::size_t findings = 0;
    return health::run_burn(context.world, shared.plan, duration_seconds, [&](const health::Report& report) {
      record(context, report);
      context.save();
      const health::Verdicts verdicts(report);
      if (report.seconds == 0 || (report.seconds < next_line && verdicts.findings.size() == findings)) return;
      next_line = report.seconds + std::clamp(duration_seconds / 20, 1.0, 300.0);
      findings = verdicts.findings.size();
      context.console.progress(fmt::format("burn: {} of {}{}; so far {}", report::format_duration(report.seconds),
                                           report::format_duration(duration_seconds), hottest(report),
                                           reason_line(report, verdicts)));
    });
  }

  static std::string hottest(const health::Report& report) {
    double most = health::kUnknown;
    for (const health::Readings& each : report.readings) most = std::fmax(most, each.max_temperature_c);
    return std::isnan(most) ? "" : fmt::format(", up to {:.0f} C", most);
  }

  bool merges_ = false;
  std::vector<std::string> results_;
  MergedBurn merged_;
};

}  // namespace

std::unique_ptr<Command> make_check_command() { return std::make_unique<CheckCommand>(); }

std::unique_ptr<Command> make_burn_command() { return std::make_unique<BurnCommand>(); }

}  // namespace assay::cli
