#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <stdexcept>
#include <thread>

#include "tests/support/support.hpp"

namespace assay::test {
namespace {

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

void pause_briefly() { std::this_thread::sleep_for(std::chrono::milliseconds(10)); }

std::vector<std::string> command_line(const std::string& program, const std::vector<std::string>& arguments,
                                      const Launch& launch) {
  std::vector<std::string> words = {"env",
                                    "OMPI_ALLOW_RUN_AS_ROOT=1",
                                    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                                    "OMPI_MCA_pml=ob1",
                                    "OMPI_MCA_btl=self,vader",
                                    "OMPI_MCA_btl_tcp_if_include=lo",
                                    "OMPI_MCA_oob_tcp_if_include=lo",
                                    "OMPI_MCA_mpi_yield_when_idle=1",
                                    "NCCL_SOCKET_IFNAME=lo",
                                    "NCCL_IB_DISABLE=1"};
  words.insert(words.end(), launch.environment.begin(), launch.environment.end());
  if (launch.ranks > 1) {
    words.insert(words.end(), {"mpirun", "--oversubscribe", "--bind-to", "none", "-np", std::to_string(launch.ranks)});
  }
  words.push_back(program);
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

bool has_variable(const std::filesystem::path& process, const std::string& setting) {
  std::ifstream variables(process / "environ");
  for (std::string variable; std::getline(variables, variable, '\0');) {
    if (variable == setting) return true;
  }
  return false;
}

}  // namespace

Process::Process(const std::filesystem::path& program, const std::vector<std::string>& arguments, const Launch& launch)
    : deadline_(now() + launch.timeout_seconds) {
  Launch marked = launch;
  marked.environment.push_back("ASSAY_TEST_LAUNCH=" + logs_.path().string());
  std::vector<std::string> words = command_line(program, arguments, marked);
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, logs_.write("out", "").c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, logs_.write("err", "").c_str(), O_WRONLY, 0);
  const int error = posix_spawnp(&pid_, argv[0], &files, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::runtime_error("cannot start " + program.string());
}

Process::~Process() {
  if (!running()) return;
  kill(pid_, SIGTERM);  // mpirun then ends its ranks.
  for (const double limit = now() + 5; running() && now() < limit;) pause_briefly();
  if (!running()) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Process::running() {
  int status = 0;
  if (!ended_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    ended_ = true;
    exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !ended_;
}

int Process::pid_of_rank(int rank) const {
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (name.find_first_not_of("0123456789") == std::string::npos &&
        has_variable(entry, "ASSAY_TEST_LAUNCH=" + logs_.path().string()) &&
        has_variable(entry, "OMPI_COMM_WORLD_RANK=" + std::to_string(rank))) {
      return std::stoi(name);
    }
  }
  return -1;
}

bool Process::wait_for_output(const std::string& text) {
  while (true) {
    const bool more_to_come = running() && now() < deadline_;
    if ((read_file(logs_ / "out") + read_file(logs_ / "err")).find(text) != std::string::npos) return true;
    if (!more_to_come) return false;
    pause_briefly();
  }
}

Outcome Process::wait() {
  while (running() && now() < deadline_) pause_briefly();
  return {.exit_code = exit_code_, .out = read_file(logs_ / "out"), .err = read_file(logs_ / "err")};
}

Outcome run_assay(const std::vector<std::string>& arguments, const Launch& launch) {
  return Process(assay_path(), arguments, launch).wait();
}

}  // namespace assay::test
