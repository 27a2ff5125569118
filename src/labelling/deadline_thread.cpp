#include "labelling/deadline_thread.hpp"

#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>

namespace assay::labelling {

using namespace std::chrono_literals;

DeadlineThread::DeadlineThread(cluster::Control& control, std::function<void()> sync, Clock::time_point began,
                               double time_limit_seconds)
    : control_(&control),
      sync_(std::move(sync)),
      began_(began),
      time_limit_seconds_(time_limit_seconds),
      thread_([this](const std::stop_token& token) {
        try {
          watch(token);
        } catch (...) {
          error_ = std::current_exception();
          failed_ = true;
        }
      }) {}

void DeadlineThread::watch(const std::stop_token& token) {
  constexpr auto kTick = 50ms;
  constexpr auto kSyncInterval = 1s;
  constexpr auto kPatienceWithStep = 600ms;
  const std::chrono::duration<double> limit(time_limit_seconds_);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any wake;
  Clock::time_point synced = Clock::now();
  std::optional<Clock::time_point> stop_seen;
  while (!token.stop_requested()) {
    const Clock::time_point now = Clock::now();
    if (limit > 0s && now - began_ >= limit) control_->request_stop();
    if (!stop_seen && control_->stop_requested()) stop_seen = now;
    if (stop_seen || now - synced >= kSyncInterval) {
      sync_();
      synced = now;
    }
    if (stop_seen && now - *stop_seen >= kPatienceWithStep) control_->set_stoppable(false);
    wake.wait_for(lock, token, kTick, [] { return false; });
  }
}

void DeadlineThread::check() const {
  if (failed_) std::rethrow_exception(error_);
}

void DeadlineThread::stop() {
  thread_.request_stop();
  thread_.join();
  check();
}

}  // namespace assay::labelling
