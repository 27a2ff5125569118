// A command of the program. Each has a file of its own and a row in commands.cpp.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/options.hpp"
#include "cli/settings.hpp"
#include "cluster/world.hpp"
#include "dataset/content.hpp"
#include "kernels/api/error.hpp"
#include "report/console.hpp"
#include "report/result.hpp"

namespace assay::report {
class Recorder;
}  // namespace assay::report

namespace assay::cli {

/// From prepare(): the input is sound, but needs more than these ranks have. A plan skips the step, and says why.
class LaunchTooSmall : public InputError {
 public:
  using InputError::InputError;
};

struct Context {
  cluster::World& world;
  const report::Console& console;
  report::Result& result;
  const Config* config = nullptr;  ///< All sections of --config.
  std::string json_path{};         ///< Where the result goes, if that is known before prepare().
  std::string page_path{};
  report::Recorder* recorder = nullptr;
  bool overwrite = false;  ///< The launch's --overwrite.

  /// On rank 0, for a file that the command will write. Throws InputError if it cannot be written, is the JSON result
  /// or the page, or without --overwrite holds another kind of content.
  void claim_output(const std::string& path, dataset::Content content) const;

  /// In run(): rewrites the JSON result and the page with what `result` holds, marked as still running. Not collective,
  /// cheap however often it is called, and does nothing on ranks other than 0. From then on the files are also
  /// rewritten every few seconds, as they are from the start if there is a page.
  void save() const;

  /// On standard error, and in the result.
  void warn(const std::string& warning) const {
    console.warn(warning);
    result.add_warning(warning);
  }
};

/// Every rank makes the same calls: declare(), prepare(), run(). An exception on any rank ends the job with one message
/// and exit code 2 (InputError) or 3.
class Command {
 public:
  virtual ~Command() = default;

  /// Binds the command's own options to its members.
  virtual void declare(Options& options) = 0;

  /// Collective, before any option is set. Options from a file that `given` names, such as a plan; `given` overrides
  /// them.
  virtual Settings read_own_settings(const std::vector<Settings>& /*given*/, cluster::World& /*world*/) { return {}; }

  /// Before the ranks are placed, and not for a step of `assay run`: lets the command's own options choose the devices.
  /// Returns the number of ranks to start if no launcher has started any.
  virtual int choose_placement(cluster::DeviceChoice& /*device*/) { return 1; }

  /// Checks options and inputs. `assay run` prepares all its steps before it runs the first, so hold no device memory.
  virtual void prepare(Context& /*context*/) {}

  /// Does the work, prints it and adds it to the result. The job's status is the worst of all ranks'.
  virtual report::Status run(Context& context) = 0;

  /// Collective. The arguments of this command as a step of `assay run`, whose files go to the existing `folder`. The
  /// plan and --config override them. On the CPU backend the step should take seconds.
  virtual std::vector<std::string> default_step(Context& /*context*/, const std::filesystem::path& /*folder*/) {
    return {};
  }

  /// If true, a rank whose GPU cannot be opened goes on, with World::device_error() set.
  [[nodiscard]] virtual bool outlives_device_errors() const { return false; }

  /// After prepare(): where the result goes if there is no --json.
  [[nodiscard]] virtual std::string default_json_path() const { return {}; }

  /// After prepare(): where the page goes if there is no --html.
  [[nodiscard]] virtual std::string default_page_path() const { return {}; }
};

struct CommandEntry {
  const char* name;
  const char* arguments;  ///< For the usage line, such as "INPUT... -o OUT.h5".
  const char* summary;
  std::unique_ptr<Command> (*make)();
  bool uses_device;            ///< If not, the ranks are placed on the CPU and no GPU is opened.
  bool has_one_queue = false;  ///< It needs only one of the GPU's hardware queues, of which each is slow to set up.
};

std::span<const CommandEntry> commands();

/// Null if there is none of that name.
const CommandEntry* find_command(const std::string& name);

}  // namespace assay::cli
