// Runs, checks and times operations on one rank, with its two buffers and its stream.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "cluster/collectives.hpp"
#include "device/buffer.hpp"
#include "sweep/operation.hpp"

namespace assay::sweep {

inline constexpr int kMostSampledIterations = 1000;

/// What the host does after each iteration, in the order of nccl-tests' -z.
enum class Blocking : std::uint8_t { kNone, kWaitAndBarrier, kWait, kWaitAndUntimedBarrier };

struct LoopOptions {
  int iterations = 20;
  int warmups = 1;
  int aggregated = 1;  ///< Operations that start as one launch, in each iteration.
  int checks = 1;
  int graph_launches = 0;  ///< If not 0, the iterations are captured once and launched so often.
  Blocking blocking = Blocking::kNone;
  int unaligned_elements = 0;  ///< The buffers start this far into their allocations.
  bool counts_each = false;    ///< So that a hang names its rank. It costs two events an operation, and needs no graph.
};

struct RunnerSetup {
  cluster::Registration registration = cluster::Registration::kNone;
  cluster::Collectives* register_with = nullptr;
  std::function<void()> barrier = [] {};  ///< Of the hosts of all ranks that run a loop.
};

class Runner {
 public:
  /// Takes two buffers of `capacity_bytes`.
  Runner(device::Device& device, std::int64_t capacity_bytes, const LoopOptions& loop, RunnerSetup setup = {});

  // Each of these is collective over `group`, and waits for the device.

  /// Runs the operation on fresh inputs `checks` times, and counts the wrong elements in this rank's output.
  std::int64_t count_wrong(cluster::Collectives& group, const Operation& operation);

  void warm_up(cluster::Collectives& group, const Operation& operation);

  /// Device seconds per operation, over a loop that holds nothing but the calls.
  double time_loop(cluster::Collectives& group, const Operation& operation);

  /// Host seconds per operation that the last time_loop() took to queue its loop.
  [[nodiscard]] double queueing_seconds() const { return queueing_seconds_; }

  /// Device seconds per operation of each iteration, up to kMostSampledIterations, with an event between them.
  std::vector<double> time_each(cluster::Collectives& group, const Operation& operation);

 private:
  struct Buffers {
    std::byte* send;
    std::byte* receive;
  };

  std::shared_ptr<void> allocate();
  [[nodiscard]] Buffers first_buffers(const Operation& operation) const;
  void enqueue(cluster::Collectives& group, const Operation& operation, Buffers buffers);
  void enqueue_transfers(cluster::Collectives& group, const Operation& operation, Buffers buffers);
  void enqueue_iterations(cluster::Collectives& group, const Operation& operation, int iterations);
  void run_timed(cluster::Collectives& group, const std::function<void()>& loop);
  double time_apart(cluster::Collectives& group, const Operation& operation);
  void enqueue_barrier(cluster::Collectives& group);

  device::Device& device_;
  std::int64_t capacity_bytes_;
  LoopOptions loop_;
  RunnerSetup setup_;
  std::unique_ptr<kernels::Stream> stream_;
  std::unique_ptr<kernels::SweepKernels> kernels_;
  std::shared_ptr<void> send_;
  std::shared_ptr<void> receive_;
  device::Buffer<float> token_;
  std::vector<std::unique_ptr<kernels::Event>> events_;
  std::vector<cluster::Send> sends_;
  std::vector<cluster::Receive> receives_;
  std::int64_t shift_bytes_ = 0;
  double queueing_seconds_ = 0;
};

}  // namespace assay::sweep
