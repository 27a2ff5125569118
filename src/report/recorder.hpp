// Keeps the JSON result and the page on disk, during a run and at its end.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "report/result.hpp"

namespace assay::report {

/// Until finish(), the files say "interrupted", which is true if the job is killed, and hold the key `running`.
/// Safe to use from several threads.
class Recorder {
 public:
  explicit Recorder(const Result& result) : result_(result) {}
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  /// An empty path is no file.
  void set_paths(std::string json_path, std::string page_path);

  /// On the one rank that writes during the run. With a page, saves at once and then every few seconds.
  void start();

  /// Writes at once, or from another thread if writing would take over a fiftieth of the time. Does nothing before
  /// start(). A failure to write is a warning.
  void save();

  /// Whether the files of an earlier run have been replaced.
  [[nodiscard]] bool has_saved() const;

  /// The last write. `error` is recorded unless empty. Throws RunError.
  void finish(Status status, const std::string& error = {});

 private:
  using Clock = std::chrono::steady_clock;

  void keep_saving();
  void write_unfinished();

  const Result& result_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::string json_path_;
  std::string page_path_;
  bool running_ = false;
  bool has_saved_ = false;
  bool has_warned_ = false;
  bool save_pending_ = false;
  Clock::time_point started_at_;
  Clock::time_point earliest_;  ///< Of the next write.
  Clock::time_point promised_;  ///< Without a write by then, the page shows the run as dead.
  Clock::duration least_pause_{};
  std::thread thread_;
};

}  // namespace assay::report
