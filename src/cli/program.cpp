#include "cli/program.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/atomic_file.hpp"
#include "base/text.hpp"
#include "cli/common_options.hpp"
#include "cli/outputs.hpp"
#include "cli/self_launch.hpp"
#include "cli/settings.hpp"
#include "cluster/mpi_runtime.hpp"
#include "device/telemetry/sysfs.hpp"
#include "kernels/api/activity.hpp"
#include "kernels/api/error.hpp"
#include "report/recorder.hpp"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;
using FindCommand = std::function<const CommandEntry*(const std::string&)>;

std::vector<std::string> command_names() {
  std::vector<std::string> names;
  for (const CommandEntry& entry : commands()) names.emplace_back(entry.name);
  return names;
}

std::string overview() {
  std::string text = "Usage: [mpirun -np RANKS] assay COMMAND [OPTION...]\n\nCommands:\n";
  for (const CommandEntry& entry : commands()) text += fmt::format("  {:9}{}\n", entry.name, entry.summary);
  return text + "\n`assay COMMAND --help` lists a command's options.\n";
}

/// Under a name such as all_reduce_perf or xhpl, the words of the command that stands in for that program.
std::vector<std::string> drop_in_words(const std::vector<std::string>& arguments) {
  const std::string name = arguments.empty() ? "" : fs::path(arguments.front()).filename().string();
  if (const std::size_t at = name.rfind("_perf"); at != std::string::npos && !name.starts_with("assay"))
    return {"nccl", name.substr(0, at)};
  if (name != "xhpl") return {};
  if (arguments.size() > 1 && !arguments[1].starts_with('-')) return {"hpl", "--long-code", "--dat"};
  return {"hpl", "--long-code", "--dat", "HPL.dat"};
}

/// Replaces the program's name by what it stands for.
std::vector<std::string> command_words(std::vector<std::string> arguments) {
  const std::vector<std::string> implied = drop_in_words(arguments);
  if (!arguments.empty()) arguments.erase(arguments.begin());
  arguments.insert(arguments.begin(), implied.begin(), implied.end());
  if (arguments.size() == 2 && arguments[0] == "help") return {arguments[1], "--help"};
  return arguments;
}

/// A command with its options read from the command line. Needs no other rank.
struct Invocation {
  Invocation(const CommandEntry& chosen, const std::vector<std::string>& arguments)
      : entry(chosen), command(entry.make()) {
    command->declare(options);
    if (entry.uses_device) options.text("html", "FILE", page_path, "write the result as a page, live during the run");
    if (find_option(options, "overwrite") == nullptr)
      options.add({"overwrite", "", "replace an output even if it holds another kind of content", "",
                   [](const std::string& text) { parse_switch(text); }});
    common.declare(options);
    layers = {parse_arguments(options, arguments)};
    Options common_only;
    common.declare(common_only);
    Settings given = layers.back();
    std::erase_if(given, [&](const Setting& setting) { return find_option(common_only, setting.name) == nullptr; });
    apply_settings(common_only, {given});
  }

  [[nodiscard]] std::string help() const {
    return fmt::format("Usage: assay {} {}{}[OPTION...]\n\n{}\n\n{}", entry.name, entry.arguments,
                       *entry.arguments == '\0' ? "" : " ", entry.summary, describe_options(options));
  }

  [[nodiscard]] bool overwrites() const {
    const std::vector<std::string> given = words_of("overwrite", layers);
    return !given.empty() && parse_switch(given.back());
  }

  const CommandEntry& entry;
  std::unique_ptr<Command> command;
  CommonOptions common;
  std::string page_path;
  Options options;
  std::vector<Settings> layers;
};

class Program {
 public:
  Program(const std::vector<std::string>& arguments, const FindCommand& find)
      : words_(command_words(arguments)), is_drop_in_(!drop_in_words(arguments).empty()) {
    try {
      if (const CommandEntry* entry = words_.empty() ? nullptr : find(words_[0])) {
        invocation_ = std::make_unique<Invocation>(*entry, std::vector(words_.begin() + 1, words_.end()));
        if (entry->has_one_queue) setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);
      }
    } catch (const InputError& error) {
      bad_arguments_ = error.what();  // Reported later, once the ranks are known.
    }
    world_ = std::make_unique<cluster::World>((invocation_ ? invocation_->common : CommonOptions{}).timeout_seconds);
  }

  ~Program() {
    invocation_.reset();  // The command may hold device memory.
    world_.reset();       // The control thread may write the result until it ends.
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  int run() {
    try {
      return dispatch();
    } catch (const InputError& error) {
      return world_->control().fail({kExitInputError, error.what()});
    } catch (const std::bad_alloc&) {
      return world_->control().fail({kExitRunError, "out of host memory"});
    } catch (const std::exception& error) {
      return world_->control().fail({kExitRunError, error.what()});
    }
  }

 private:
  int dispatch() {
    if (!bad_arguments_.empty()) throw InputError(bad_arguments_);
    if (words_.empty()) throw InputError("no command given\n" + overview());
    const report::Console console(world_->is_root(), false);
    if (invocation_ ? invocation_->common.version : words_[0] == "--version") {
      console.print(fmt::format("assay {}\n", report::version()));
    } else if (invocation_) {
      if (!invocation_->common.help) return execute();
      console.print(invocation_->help());
    } else if (words_[0] == "--help" || words_[0] == "-h" || words_[0] == "help") {
      console.print(overview());
    } else {
      const std::string hint =
          words_[0].starts_with('-') ? "; options follow the command" : suggestion(words_[0], command_names());
      throw InputError(fmt::format("unknown command {}{}\n{}", excerpt(words_[0]), hint, overview()));
    }
    return kExitPassed;
  }

  Config read_options() {
    Config config;
    if (const std::string path = invocation_->common.config_path; !path.empty()) {
      std::string text;
      world_->on_root([&] { text = read_ini_file(path); });
      world_->broadcast(text);
      config = parse_config(text, path, command_names());
      invocation_->layers.insert(invocation_->layers.begin(), {config[""], config[invocation_->entry.name]});
    }
    std::vector<Settings>& layers = invocation_->layers;
    layers.insert(layers.begin(), invocation_->command->read_own_settings(layers, *world_));
    apply_settings(invocation_->options, layers);
    return config;
  }

  /// Keeps the first path that is not empty for --json or --html.
  void choose_path(const std::string& option, const std::string& path, Context& context) {
    const bool is_json = option == "json";
    std::string& chosen = is_json ? json_path_ : page_path_;
    if (path.empty() || !chosen.empty()) return;
    chosen = path;
    (is_json ? context.json_path : context.page_path) = path;
    world_->on_root([&] {
      if (is_same_file(json_path_, page_path_))
        throw InputError(
            fmt::format("the page and the JSON result cannot both be {}: one would overwrite the other", path));
      require_not_named("--" + option, path, invocation_->options, invocation_->layers);
      require_replaceable(path);
      if (!context.overwrite)
        dataset::require_same_content(path, is_json ? dataset::Content::kJsonResult : dataset::Content::kPage);
    });
    recorder_.set_paths(json_path_, page_path_);
    world_->control().on_failure([this](const cluster::Failure& failure) { save_after(failure); });
  }

  /// A mistake in the input leaves an earlier result as it is.
  void save_after(const cluster::Failure& failure) {
    if (failure.exit_code == kExitInputError && !recorder_.has_saved()) return;
    try {
      const bool stopped = failure.exit_code == kExitInterrupted;
      if (!stopped) result_.note_failure(failure);
      recorder_.finish(stopped ? report::Status::kInterrupted : report::Status::kFailed, failure.message);
    } catch (const RunError& error) {
      report::Console(true, false).warn(error.what());
    }
  }

  /// Scripts take the output of a drop-in for the GPUs', so it must not fall back to the CPU where a driver is missing.
  void insist_on_installed_gpus(cluster::DeviceChoice& device) {
    if (device.kind == cluster::DeviceChoice::Kind::kAuto && world_->sum(device::count_gpus_on_bus()) > 0)
      device.kind = cluster::DeviceChoice::Kind::kCuda;
  }

  int execute() {
    const Config config = read_options();
    const CommonOptions& common = invocation_->common;
    const CommandEntry& entry = invocation_->entry;
    Command& command = *invocation_->command;
    if (const int ranks = command.choose_placement(invocation_->common.device); ranks > 1 && !started_by_launcher())
      return launch_ranks(ranks, words_, world_->control());
    const report::Console console(world_->is_root(), common.quiet);
    Context context{.world = *world_,
                    .console = console,
                    .result = result_,
                    .config = &config,
                    .recorder = &recorder_,
                    .overwrite = invocation_->overwrites()};

    world_->control().set_timeout(common.timeout_seconds);
    if (is_drop_in_) insist_on_installed_gpus(invocation_->common.device);
    result_.set_command(entry.name);
    result_.set_nccl_environment();
    choose_path("json", common.json_path, context);
    choose_path("html", invocation_->page_path, context);
    if (entry.uses_device) cluster::require_all_tasks(world_->size());
    for (const std::string& warning :
         world_->place(entry.uses_device ? common.device : cluster::parse_device_choice("cpu"),
                       command.outlives_device_errors(), common.binding)) {
      context.warn(warning);
    }
    result_.set_ranks(world_->ranks());
    world_->control().set_phase(fmt::format("{}: checking the input", entry.name));
    command.prepare(context);
    choose_path("json", command.default_json_path(), context);
    choose_path("html", command.default_page_path(), context);
    if (world_->is_root()) recorder_.start();

    const report::Status status = run_command(entry.name, command, context);
    world_->control().set_stoppable(true);  // Nothing is left to stop.
    world_->control().set_phase("writing the result");
    if (!json_path_.empty() || !page_path_.empty()) world_->on_root([&] { recorder_.finish(status); });
    if (!page_path_.empty()) console.progress("Report: " + page_path_);
    if (status == report::Status::kInterrupted) return kExitInterrupted;
    return status == report::Status::kPassed ? kExitPassed : kExitFailedCheck;
  }

  std::vector<std::string> words_;
  bool is_drop_in_;
  std::string bad_arguments_;
  report::Result result_;
  report::Recorder recorder_{result_};
  std::string json_path_;
  std::string page_path_;
  std::unique_ptr<Invocation> invocation_;
  std::unique_ptr<cluster::World> world_;
};

}  // namespace

void Context::save() const {
  if (recorder != nullptr) recorder->save();
}

report::Status run_command(const std::string& name, Command& command, Context& context) {
  context.world.control().set_stoppable(false);
  context.world.control().set_phase(name);
  const report::Status status = std::ranges::max(context.world.all_gather_value(command.run(context)));
  kernels::activity().queues_collectives = false;
  return status;
}

int run_program(const std::vector<std::string>& arguments, const FindCommand& find) {
  std::signal(SIGPIPE, [](int /*signal*/) {});  // Unlike SIG_IGN, a handler does not pass to child processes.
  try {
    return Program(arguments, find).run();
  } catch (const std::exception& error) {
    fmt::print(stderr, "assay: error: {}\n", error.what());
    return kExitRunError;
  }
}

}  // namespace assay::cli
