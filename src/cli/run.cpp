// assay run: several workloads in one launch.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "cli/common_options.hpp"
#include "cli/program.hpp"
#include "kernels/api/error.hpp"

namespace assay::cli {
namespace {

class RunCommand final : public Command {
 public:
  void declare(Options& options) override {
    options.text("output,o", "DIR", folder_, "the folder for result.json and the workloads' files");
  }

  void prepare(Context& context) override {
    context.world.on_root([&] {
      std::error_code error;
      std::filesystem::create_directories(folder_, error);
      if (error) throw InputError(fmt::format("cannot create the folder {}: {}", folder_, error.message()));
    });
    if (context.json_path.empty()) context.json_path = default_json_path();
    for (const char* name : {"info", "hpl", "nccl", "dft"}) {
      if (const CommandEntry* entry = find_command(name)) {
        steps_.push_back({name, prepare_step(*entry, context)});
      } else {
        context.warn(fmt::format("skipping {}, which this build leaves out", name));
      }
    }
  }

  report::Status run(Context& context) override {
    auto worst = report::Status::kPassed;
    std::string summary = "== summary ==\n";
    for (auto& [name, command] : steps_) {
      context.console.print(fmt::format("== {} ==\n", name));
      const auto began = std::chrono::steady_clock::now();
      const report::Status status = run_command(name, *command, context);
      command.reset();
      const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
      context.console.print("\n");
      context.result.append("steps", {{"command", name}, {"status", status_name(status)}, {"seconds", seconds}});
      summary += fmt::format("{:6}{:13}{}\n", name, status_name(status), report::format_duration(seconds));
      worst = std::max(worst, status);
      if (status == report::Status::kInterrupted) break;
    }
    context.console.print(summary);
    return worst;
  }

  [[nodiscard]] std::string default_json_path() const override {
    return std::filesystem::path(folder_) / "result.json";
  }

 private:
  struct Step {
    std::string name;
    std::unique_ptr<Command> command;
  };

  std::unique_ptr<Command> prepare_step(const CommandEntry& entry, Context& context) const {
    auto command = entry.make();
    Options options;
    command->declare(options);
    CommonOptions when_run_alone;  // A step's section may hold these too; here the launch's own apply.
    when_run_alone.declare(options);
    std::vector<Settings> layers = {parse_arguments(options, command->default_step(context, folder_))};
    if (context.config->contains(entry.name)) layers.push_back(context.config->at(entry.name));
    apply_settings(options, layers);
    command->prepare(context);
    return command;
  }

  std::string folder_ = "results";
  std::vector<Step> steps_;
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<RunCommand>(); }

}  // namespace assay::cli
