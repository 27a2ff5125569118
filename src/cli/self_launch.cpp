#include "cli/self_launch.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>

namespace assay::cli {
namespace {

constexpr int kCannotStart = 127;

/// As variables, which any mpirun accepts. The ranks stay on this host, also inside a Slurm allocation.
void prepare_environment() {
  constexpr std::array<std::array<const char*, 2>, 9> kDefaults = {{
      {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
      {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
      {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
      {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
      {"OMPI_MCA_orte_execute_quiet", "1"},
      {"OMPI_MCA_odls_base_sigkill_timeout", "0"},
      {"OMPI_MCA_plm", "isolated"},
      {"OMPI_MCA_oob_tcp_if_include", "lo"},
      {"OMPI_MCA_btl", "self,vader"},
  }};
  for (const auto& [name, value] : kDefaults) setenv(name, value, 0);
  for (const char* name : {"SLURM_JOBID", "SLURM_NODELIST"}) unsetenv(name);
}

/// In a process group of its own: mpirun answers the terminal's SIGINT by killing its ranks.
pid_t start(std::vector<std::string> words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  const pid_t child = fork();
  if (child < 0) throw RunError("cannot start mpirun: " + std::generic_category().message(errno));
  if (child > 0) return child;
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  execvp(pointers[0], pointers.data());
  _exit(kCannotStart);
}

}  // namespace

bool started_by_launcher() {
  const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  return (tasks != nullptr && std::string_view(tasks) != "1") ||
         std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"},
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

int launch_ranks(int ranks, const std::vector<std::string>& arguments, cluster::Control& control) {
  control.set_timeout(0);  // The ranks have their own watchdog.
  control.set_stoppable(true);
  prepare_environment();
  std::vector<std::string> words = {"mpirun", "--bind-to",           "none",
                                    "-np",    std::to_string(ranks), std::filesystem::read_symlink("/proc/self/exe")};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const pid_t mpirun = start(std::move(words));
  bool stopped = false;
  int status = 0;
  for (; waitpid(mpirun, &status, WNOHANG) == 0; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    if (!stopped && control.stop_requested()) stopped = kill(mpirun, SIGUSR1) == 0;
  }
  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : kExitRunError;
  if (code == kCannotStart) throw InputError(fmt::format("{} processes need mpirun, which is not on the PATH", ranks));
  if (code <= kExitInputError || code == kExitInterrupted) return code;
  return stopped ? kExitInterrupted : kExitRunError;
}

}  // namespace assay::cli
