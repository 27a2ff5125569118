#include "cluster/party.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "cluster/backends.hpp"
#include "cluster/host_group.hpp"
#include "kernels/api/activity.hpp"

namespace assay::cluster {
namespace {

constexpr int kAlarmTag = 3;

std::atomic<bool>& attempting() {
  static std::atomic<bool> flag{false};
  return flag;
}

void raise_alarm(const HostGroup& group) {
  for (int to = 0; to < group.size(); ++to) {
    if (to == group.rank()) continue;
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(MPI_Isend(nullptr, 0, MPI_BYTE, to, kAlarmTag, group.communicator(), &request), "an alarm");
    MPI_Request_free(&request);
  }
}

/// Frees a rank that waits inside NCCL for one that has failed.
class Listener {
 public:
  explicit Listener(const HostGroup& group) : group_(group) {
    attempting() = true;
    thread_ = std::jthread([this](const std::stop_token& stop) { listen(stop); });
  }
  ~Listener() {
    stop();
    attempting() = false;
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  void stop() {
    thread_.request_stop();
    if (thread_.joinable()) thread_.join();
  }

  [[nodiscard]] bool heard() const { return heard_; }
  /// After stop().
  [[nodiscard]] const std::string& transfer_error() const { return transfer_error_; }

 private:
  void listen(const std::stop_token& stop) {
    using namespace std::chrono_literals;
    std::mutex mutex;
    std::condition_variable_any sleeper;
    std::unique_lock lock(mutex);
    while (!sleeper.wait_for(lock, stop, 20ms, [&] { return stop.stop_requested(); })) {
      int alarmed = 0;
      MPI_Iprobe(MPI_ANY_SOURCE, kAlarmTag, group_.communicator(), &alarmed, MPI_STATUS_IGNORE);
      if (alarmed == 0) transfer_error_ = nccl_background_error();
      if (alarmed == 0 && transfer_error_.empty()) continue;
      heard_ = true;
      if (alarmed == 0) raise_alarm(group_);
      return abort_nccl();
    }
  }

  const HostGroup& group_;
  std::atomic<bool> heard_{false};
  std::string transfer_error_;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Party> Party::join(World& whole, int color) {
  std::unique_ptr<HostGroup> group = whole.group_->split(color, whole.rank());
  return group ? std::make_unique<Party>(whole, std::move(group)) : nullptr;
}

Party::Party(World& whole, std::unique_ptr<HostGroup> group)
    : world_(whole, std::move(group)),
      members_(world_.all_gather_value(whole.rank())),
      alarms_(world_.group_->split(0, world_.rank())) {
  world_.group_->call_the_roll_first();
}

Party::~Party() = default;

void Party::attempt(const std::function<void()>& work) {
  if (world_.size() == 1) return work();
  Listener listener(*alarms_);
  try {
    work();
    world_.barrier();
    kernels::activity().queues_collectives = false;
  } catch (const std::exception& error) {
    const bool roll_called = dynamic_cast<const Abandoned*>(&error) != nullptr;
    const bool at_fault = !roll_called && !listener.heard();
    if (at_fault) raise_alarm(*alarms_);
    if (!roll_called) world_.group_->report_absent();
    listener.stop();
    abort_collectives();
    alarms_->keep_for_ever();  // An alarm that is still under way must not reach a later communicator.
    if (at_fault) throw;
    throw Abandoned(listener.transfer_error());
  }
}

void Party::abort_collectives() {
  abort_nccl();
  kernels::activity().queues_collectives = false;
}

bool Party::is_attempting() { return attempting(); }

}  // namespace assay::cluster
