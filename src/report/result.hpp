// The JSON result of a launch. Workloads add to it as they go, so a failure can still write the results so far.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "cluster/placement.hpp"

namespace assay::report {

using Json = nlohmann::ordered_json;

/// From best to worst.
enum class Status : std::uint8_t { kPassed, kFailed, kInterrupted };

/// "passed", "failed" or "interrupted".
const char* status_name(Status status);

/// Safe to use from several threads. Rank 0's is written; another rank's only if rank 0 hangs, so add on every rank
/// what every rank knows.
class Result {
 public:
  Result();
  ~Result();
  Result(const Result&) = delete;
  Result& operator=(const Result&) = delete;

  void set_command(const std::string& command);
  void set_ranks(const std::vector<cluster::RankInfo>& ranks);
  void add_warning(const std::string& warning);

  /// result[key] = value.
  void set(const std::string& key, Json value);

  /// Adds a row to the list result[key].
  void append(const std::string& key, Json row);

  /// Replaces the file in one step. `error` is recorded unless empty. Throws RunError.
  void write(const std::string& path, Status status, const std::string& error = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Throws InputError unless a file can be written at `path`. Leaves an existing one as it is.
void require_writable(const std::string& path);

/// The program's version, such as "0.1.0".
const char* version();

}  // namespace assay::report
