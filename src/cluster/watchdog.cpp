#include "cluster/watchdog.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <fstream>
#include <functional>
#include <map>
#include <thread>
#include <utility>

#include "cluster/placement.hpp"
#include "kernels/api/activity.hpp"

namespace assay::cluster {
namespace {

constexpr std::size_t kMostLines = 16;

struct BackgroundWorkCounts {
  std::atomic<std::uint64_t> begun{0};
  std::atomic<std::uint64_t> ended{0};
};

BackgroundWorkCounts& background_work() {
  static BackgroundWorkCounts counts;
  return counts;
}

double read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

std::uint64_t bytes_read_and_written(const std::string& path) {
  std::string label;
  std::uint64_t read = 0;
  std::uint64_t written = 0;
  std::ifstream(path) >> label >> read >> label >> written;
  return read + written;
}

std::string doing(const Heartbeat& heartbeat) {
  return fmt::format("\"{}\"{}{}", heartbeat.phase, heartbeat.wait == Wait::kNone ? "" : ", in ", heartbeat.waiting_in);
}

std::vector<int> ranks_where(const std::vector<Heartbeat>& heartbeats,
                             const std::function<bool(const Heartbeat&)>& matches) {
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(heartbeats); ++rank) {
    if (matches(heartbeats[rank])) ranks.push_back(rank);
  }
  return ranks;
}

struct Culprits {
  std::vector<int> ranks;
  const char* verdict;
};

/// The first of these sets that is not empty: silent ranks, ranks stuck on the host, and ranks stuck on their GPU while
/// others are not. Where all wait for their GPU, a collective hangs and no rank stands out.
Culprits find_culprits(const std::vector<Heartbeat>& heartbeats, double timeout_seconds, double silent_seconds) {
  const auto stuck_in = [&](Wait wait) {
    return ranks_where(heartbeats,
                       [&](const Heartbeat& p) { return p.wait == wait && p.idle_seconds >= timeout_seconds / 2; });
  };
  auto ranks = ranks_where(heartbeats, [&](const Heartbeat& p) { return p.silent_seconds >= silent_seconds; });
  // The report's page finds the culprits by the words before the colon, here and below.
  if (!ranks.empty()) return {ranks, "does not answer: it is stopped, dead or cut off. It was last in"};
  ranks = stuck_in(Wait::kNone);
  if (!ranks.empty()) return {ranks, "did not arrive: it is stuck in"};
  ranks = stuck_in(Wait::kDevice);
  if (ranks.size() < heartbeats.size() || ranks.size() == 1) return {ranks, "did not arrive: its GPU does not finish"};
  return {{}, ""};
}

std::string describe_others(const std::vector<Heartbeat>& heartbeats, const std::vector<std::string>& names,
                            const std::vector<int>& culprits) {
  std::map<std::string, std::vector<int>> groups;
  for (int rank = 0; rank < std::ssize(heartbeats); ++rank) {
    if (!std::ranges::binary_search(culprits, rank)) groups[doing(heartbeats[rank])].push_back(rank);
  }
  std::vector<std::pair<std::string, std::vector<int>>> smallest_first(groups.begin(), groups.end());
  std::ranges::sort(smallest_first, {},
                    [](const auto& group) { return std::pair(group.second.size(), group.second[0]); });
  smallest_first.resize(std::min(smallest_first.size(), kMostLines));
  std::string text;
  for (const auto& [what, ranks] : smallest_first) {
    text += ranks.size() == 1 && culprits.empty() ? fmt::format("\n  {} is in {}", names[ranks[0]], what)
                                                  : fmt::format("\n  in {}: {}", what, format_ranges(ranks));
  }
  return text;
}

using SteadyTime = std::chrono::steady_clock::time_point;

/// A longer pause of the control thread counts as a suspension. The shortest timeout is twice this.
constexpr std::chrono::milliseconds kSuspension{500};

struct MessageTimes {
  std::atomic<SteadyTime> handled{};
  std::atomic<SteadyTime> resumed{};
};

MessageTimes& message_times() {
  static MessageTimes times;
  return times;
}

}  // namespace

void note_messages_handled() {
  MessageTimes& times = message_times();
  const SteadyTime now = SteadyTime::clock::now();
  if (const SteadyTime last = times.handled; last != SteadyTime() && now - last > kSuspension) times.resumed = now;
  times.handled = now;
}

void wait_after_suspension() {
  const MessageTimes& times = message_times();
  for (int waits = 0; waits < 100; ++waits) {
    const SteadyTime handled = times.handled;
    const SteadyTime now = SteadyTime::clock::now();
    if (handled == SteadyTime() || (now - handled < kSuspension && now - times.resumed.load() > kSuspension)) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

bool is_stalled(const std::vector<Heartbeat>& heartbeats, double seconds) {
  const auto idle = [&](const Heartbeat& heartbeat) { return heartbeat.idle_seconds >= seconds; };
  return std::ranges::all_of(heartbeats, idle) || std::ranges::any_of(heartbeats, [&](const Heartbeat& heartbeat) {
           return heartbeat.silent_seconds >= seconds || (idle(heartbeat) && heartbeat.wait != Wait::kRanks);
         });
}

std::string explain_stall(const std::vector<Heartbeat>& heartbeats, const std::vector<std::string>& names,
                          double timeout_seconds, double silent_seconds) {
  const Culprits culprits = find_culprits(heartbeats, timeout_seconds, silent_seconds);
  std::string text = fmt::format("no progress within the --timeout of {:g} s", timeout_seconds);
  for (std::size_t i = 0; i < std::min(culprits.ranks.size(), kMostLines); ++i) {
    const int rank = culprits.ranks[i];
    text += fmt::format("\n  {} {} {}", names[rank], culprits.verdict, doing(heartbeats[rank]));
  }
  if (culprits.ranks.size() > kMostLines) text += "\n  in all, ranks " + format_ranges(culprits.ranks);
  if (culprits.ranks.empty()) {
    text += "\n  every rank is waiting: suspect the network, or a rank whose phase differs from the rest";
  }
  const std::string others = describe_others(heartbeats, names, culprits.ranks);
  return others.empty() || culprits.ranks.empty() ? text + others : text + "\nthe other ranks:" + others;
}

BackgroundWork::BackgroundWork() { ++background_work().begun; }

BackgroundWork::~BackgroundWork() { ++background_work().ended; }

ProgressMeter::ProgressMeter() : io_path_(fmt::format("/proc/self/task/{}/io", gettid())) {}

bool ProgressMeter::advanced(bool computing_counts) {
  constexpr double kBusyFraction = 0.01;
  const std::uint64_t steps = kernels::activity().steps;
  const std::uint64_t io_bytes = bytes_read_and_written(io_path_);
  const std::uint64_t ended_before = std::exchange(background_work_ended_, background_work().ended.load());
  const double processor = read_clock(CLOCK_PROCESS_CPUTIME_ID) - read_clock(CLOCK_THREAD_CPUTIME_ID);
  const double wall = read_clock(CLOCK_MONOTONIC);

  const bool stepped = std::exchange(steps_, steps) != steps;
  const bool used_files = std::exchange(io_bytes_, io_bytes) != io_bytes;
  const bool computed = processor - std::exchange(processor_seconds_, processor) >
                        kBusyFraction * (wall - std::exchange(wall_seconds_, wall));
  const bool undisturbed = background_work().begun == ended_before;
  const bool waiting = kernels::activity().waiting_in != nullptr;
  return stepped || (!waiting && (used_files || (computed && computing_counts && undisturbed)));
}

}  // namespace assay::cluster
