#include "report/recorder.hpp"

#include <algorithm>
#include <utility>

#include "base/atomic_file.hpp"
#include "cluster/watchdog.hpp"
#include "report/console.hpp"
#include "report/page.hpp"

namespace assay::report {
namespace {

using namespace std::chrono_literals;
using Duration = std::chrono::steady_clock::duration;

constexpr int kPausePerWrite = 50;
constexpr Duration kLongestPause = 60s;

/// Shorter early in a run, when someone is likely to be watching.
Duration heartbeat(Duration elapsed) { return std::clamp<Duration>(elapsed / 6, 2s, 10s); }

}  // namespace

Recorder::~Recorder() {
  {
    const std::scoped_lock lock(mutex_);
    running_ = false;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Recorder::set_paths(std::string json_path, std::string page_path) {
  const std::scoped_lock lock(mutex_);
  json_path_ = std::move(json_path);
  page_path_ = std::move(page_path);
}

void Recorder::start() {
  const std::scoped_lock lock(mutex_);
  if (json_path_.empty() && page_path_.empty()) return;
  running_ = true;
  started_at_ = Clock::now();
  if (!page_path_.empty()) write_unfinished();
  thread_ = std::thread([this] { keep_saving(); });
}

void Recorder::save() {
  const std::scoped_lock lock(mutex_);
  if (!running_) return;
  save_pending_ = true;
  if (Clock::now() >= earliest_) write_unfinished();
  changed_.notify_all();
}

bool Recorder::has_saved() const {
  const std::scoped_lock lock(mutex_);
  return has_saved_;
}

void Recorder::finish(Status status, const std::string& error) {
  const std::scoped_lock lock(mutex_);
  running_ = false;
  if (json_path_.empty() && page_path_.empty()) return;
  const std::string text = result_.final_text(status, error);
  if (!json_path_.empty()) replace_file(json_path_, text);
  if (!page_path_.empty()) replace_file(page_path_, make_page({{json_path_, text}}));
}

void Recorder::keep_saving() {
  std::unique_lock lock(mutex_);
  while (running_) {
    const Clock::time_point due = save_pending_ ? earliest_ : promised_;
    if (!has_saved_) {
      changed_.wait(lock);
    } else if (Clock::now() < due) {
      changed_.wait_until(lock, due);
    } else {
      const cluster::BackgroundWork no_progress;
      write_unfinished();
    }
  }
}

// Another rank's report of this rank's hang must not be replaced when the launcher wakes this one to end it.
void Recorder::write_unfinished() {
  cluster::wait_after_suspension();
  const Clock::time_point began = Clock::now();
  const Duration pause = std::max(least_pause_, heartbeat(began - started_at_));
  try {
    const double next_seconds = std::chrono::duration<double>(pause).count();
    const std::string text = result_.running_text(next_seconds);
    const auto replaceable = [](const std::string& path) { return !path.empty() && !is_written_through(path); };
    if (replaceable(json_path_)) replace_file(json_path_, text, cluster::wait_after_suspension);
    if (replaceable(page_path_))
      replace_file(page_path_, make_page({{json_path_, text}}, next_seconds), cluster::wait_after_suspension);
  } catch (const std::exception& error) {
    if (!std::exchange(has_warned_, true)) Console(true, false).warn(error.what());
  }
  has_saved_ = true;
  save_pending_ = false;
  const Clock::time_point ended = Clock::now();
  least_pause_ = std::min(kPausePerWrite * (ended - began), kLongestPause);
  promised_ = ended + pause;
  earliest_ = std::min(ended + least_pause_, promised_);
}

}  // namespace assay::report
