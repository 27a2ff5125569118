// What the tests share. Test programs also run without CTest, and on another machine than they were built on.
#pragma once

#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "cluster/world.hpp"
#include "device/device.hpp"

namespace assay::test {

/// A file of the repository, such as "inputs/HPL.dat": under $ASSAY_SOURCE_DIR, beside the test program, or where it
/// was built.
std::filesystem::path source_path(const std::string& relative);

/// $ASSAY_BINARY, or `assay` beside the test program.
std::filesystem::path assay_path();

std::filesystem::path own_path();

std::string read_file(const std::filesystem::path& path);
nlohmann::json read_json(const std::filesystem::path& path);

/// A fresh folder that is removed with the object.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// The path of a file in the folder.
  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ / name; }
  /// Writes a file and returns its path.
  [[nodiscard]] std::string write(const std::string& name, const std::string& text) const;

 private:
  std::filesystem::path path_;
};

struct Launch {
  int ranks = 1;                           ///< More than one runs under mpirun, on loopback.
  std::vector<std::string> environment{};  ///< NAME=value.
  double timeout_seconds = 120;
};

struct Outcome {
  int exit_code = -1;  ///< 128 + N for signal N; -1 if the launch ran out of time.
  std::string out;
  std::string err;
};

/// A running program, which is killed if it outlives the object.
class Process {
 public:
  Process(const std::filesystem::path& program, const std::vector<std::string>& arguments, const Launch& launch);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// The program's, or mpirun's.
  [[nodiscard]] int pid() const { return pid_; }
  /// The process of one rank under mpirun, or -1.
  [[nodiscard]] int pid_of_rank(int rank) const;
  /// Waits until `text` has been printed on either stream; false if the program ends or time runs out first.
  bool wait_for_output(const std::string& text);
  Outcome wait();

 private:
  bool running();

  ScratchFolder logs_;
  int pid_ = -1;
  int exit_code_ = -1;
  bool ended_ = false;
  double deadline_;
};

Outcome run_assay(const std::vector<std::string>& arguments, const Launch& launch = {});

/// This process's world, placed on the GPU in test_gpu and on the CPU in all other test programs.
cluster::World& world();

/// Holds world(). It is a shared_ptr so that main() can end the world without linking its destructor.
std::shared_ptr<cluster::World>& world_slot();
bool is_gpu_program();

/// Makes the calling test a multi-rank one: `if (test::ran_on_ranks({.ranks = 4})) return;` runs the test again under
/// mpirun, where this returns false and world() has four ranks.
bool ran_on_ranks(const Launch& launch);

/// For tests of how a job ends: starts the calling test again, in processes where is_relaunched() is true.
Process relaunch(Launch launch);
bool is_relaunched();

/// The devices for comparing twins. test_gpu reports itself as skipped where there is no GPU.
device::Device& cpu();
device::Device& gpu();

}  // namespace assay::test
