#include "sweep/runner.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/stopwatch.hpp"
#include "device/sweep_kernels.hpp"

namespace assay::sweep {
namespace {

using cluster::Collectives;

// An operation with nothing to do, such as one rank's in place, can take less than a tick of the clock.
constexpr double kShortestSeconds = 1e-9;

}  // namespace

Runner::Runner(device::Device& device, std::int64_t capacity_bytes, const LoopOptions& loop, RunnerSetup setup)
    : device_(device),
      capacity_bytes_(std::max<std::int64_t>(capacity_bytes, 1)),
      loop_(loop),
      setup_(std::move(setup)),
      stream_(device.make_stream()),
      kernels_(device::make_sweep_kernels(device)),
      send_(allocate()),
      receive_(allocate()),
      token_(device::to_device(device, *stream_, std::vector{0.0F})),
      events_(std::min(loop.iterations, kMostSampledIterations) + 1) {
  for (auto& event : events_) event = device.make_event();
}

std::shared_ptr<void> Runner::allocate() {
  const std::int64_t bytes = capacity_bytes_ + loop_.unaligned_elements * size_of(DataType::kDouble);
  std::shared_ptr<void> memory = setup_.registration == cluster::Registration::kNone
                                     ? nullptr
                                     : setup_.register_with->allocate_registered(bytes, setup_.registration);
  if (!memory) {
    const auto buffer = std::make_shared<device::Buffer<std::byte>>(device_, bytes);
    memory = {buffer, buffer->data()};
  }
  stream_->zero(memory.get(), bytes);
  return memory;
}

Runner::Buffers Runner::first_buffers(const Operation& operation) const {
  const std::int64_t offset = loop_.unaligned_elements * size_of(operation.type);
  std::byte* receive = static_cast<std::byte*>(receive_.get()) + offset;
  if (!operation.in_place) return {static_cast<std::byte*>(send_.get()) + offset, receive};
  std::byte* own_block = receive + operation.rank * operation.count * size_of(operation.type);
  return {operation.send_count() < operation.receive_count() ? own_block : receive,
          operation.receive_count() < operation.send_count() ? own_block : receive};
}

void Runner::enqueue(Collectives& group, const Operation& operation, Buffers buffers) {
  const auto [send, receive] = buffers;
  switch (operation.collective) {
    case Collective::kAllReduce:
      return group.all_reduce(send, receive, operation.count, operation.type, operation.op, *stream_);
    case Collective::kAllGather:
      return group.all_gather(send, receive, operation.count, operation.type, *stream_);
    case Collective::kReduceScatter:
      return group.reduce_scatter(send, receive, operation.count, operation.type, operation.op, *stream_);
    case Collective::kBroadcast:
      return group.broadcast(send, receive, operation.count, operation.type, operation.root, *stream_);
    case Collective::kReduce:
      return group.reduce(send, receive, operation.count, operation.type, operation.op, operation.root, *stream_);
    default:
      return enqueue_transfers(group, operation, buffers);
  }
}

void Runner::enqueue_transfers(Collectives& group, const Operation& operation, Buffers buffers) {
  const Collective collective = operation.collective;
  const std::int64_t block = operation.count * size_of(operation.type);
  const bool is_root = operation.rank == operation.root;
  sends_.clear();
  receives_.clear();
  if (collective == Collective::kSendRecv) {
    sends_.push_back({buffers.send, block, (operation.rank + 1) % operation.ranks});
    receives_.push_back({buffers.receive, block, (operation.rank + operation.ranks - 1) % operation.ranks});
  }
  if (collective == Collective::kAllToAllV) {
    for (int peer = operation.rank; const Segment& segment : operation.segments()) {
      const std::int64_t offset = segment.first * size_of(operation.type);
      const std::int64_t bytes = segment.count * size_of(operation.type);
      sends_.push_back({buffers.send + offset, bytes, peer++ % operation.ranks});
      receives_.push_back({buffers.receive + offset, bytes, segment.origin.first_rank});
    }
  }
  if (collective == Collective::kGather) sends_.push_back({buffers.send, block, operation.root});
  if (collective == Collective::kScatter) receives_.push_back({buffers.receive, block, operation.root});
  if (collective == Collective::kAllToAll || (collective == Collective::kScatter && is_root)) {
    for (int peer = 0; peer < operation.ranks; ++peer) sends_.push_back({buffers.send + peer * block, block, peer});
  }
  if (collective == Collective::kAllToAll || (collective == Collective::kGather && is_root)) {
    for (int peer = 0; peer < operation.ranks; ++peer)
      receives_.push_back({buffers.receive + peer * block, block, peer});
  }
  group.exchange(sends_, receives_, *stream_);
}

// As in nccl-tests, successive operations move through the buffers, so that small ones are not served from cache.
void Runner::enqueue_iterations(Collectives& group, const Operation& operation, int iterations) {
  const Buffers first = first_buffers(operation);
  const std::int64_t bytes = operation.bytes();
  const auto enqueue_aggregated = [&] {
    for (int k = 0; k < loop_.aggregated; ++k, shift_bytes_ += bytes) {
      if (shift_bytes_ + bytes > capacity_bytes_) shift_bytes_ = 0;
      enqueue(group, operation, {first.send + shift_bytes_, first.receive + shift_bytes_});
    }
  };
  for (int iteration = 0; iteration < iterations; ++iteration) {
    loop_.aggregated > 1 ? group.in_one_launch(*stream_, enqueue_aggregated) : enqueue_aggregated();
    if (loop_.blocking == Blocking::kWait || loop_.blocking == Blocking::kWaitAndBarrier) stream_->synchronize();
    if (loop_.blocking == Blocking::kWaitAndBarrier) setup_.barrier();
  }
}

// The ranks leave a host barrier tens of microseconds apart, which is more than a small collective takes.
void Runner::enqueue_barrier(Collectives& group) {
  group.all_reduce(token_.data(), token_.data(), 1, DataType::kFloat, ReduceOp::kSum, *stream_);
}

std::int64_t Runner::count_wrong(Collectives& group, const Operation& operation) {
  const Buffers buffers = first_buffers(operation);
  std::int64_t wrong = 0;
  for (int check = 0; check < loop_.checks; ++check) {
    const kernels::Pattern pattern{.type = operation.type,
                                   .reduces = reduces(operation.collective),
                                   .op = operation.op,
                                   .ranks = operation.ranks,
                                   .seed = static_cast<std::uint64_t>(operation.count + check)};
    stream_->zero(std::min(buffers.receive, operation.in_place ? buffers.send : buffers.receive), operation.bytes());
    kernels_->fill(buffers.send, operation.send_count(), pattern, operation.rank, *stream_);
    enqueue(group, operation, buffers);
    for (const Segment& segment : operation.segments()) {
      wrong += kernels_->count_wrong(buffers.receive + segment.first * size_of(operation.type), segment.count, pattern,
                                     segment.origin, *stream_);
    }
  }
  return wrong;
}

void Runner::warm_up(Collectives& group, const Operation& operation) {
  shift_bytes_ = 0;
  for (int warmup = 0; warmup < loop_.warmups; ++warmup) {
    enqueue_iterations(group, operation, 1);
    stream_->synchronize();
  }
}

void Runner::run_timed(Collectives& group, const std::function<void()>& loop) {
  if (loop_.counts_each) return loop();
  group.as_one_operation(*stream_, loop);
}

double Runner::time_loop(Collectives& group, const Operation& operation) {
  shift_bytes_ = 0;
  if (loop_.blocking == Blocking::kWaitAndUntimedBarrier) return time_apart(group, operation);
  const int launches = std::max(loop_.graph_launches, 1);
  const double operations = static_cast<double>(launches) * loop_.iterations * loop_.aggregated;
  std::function<void()> loop = [&] { enqueue_iterations(group, operation, loop_.iterations); };
  run_timed(group, [&] {
    if (loop_.graph_launches > 0) {
      loop = kernels_->capture(loop, *stream_);
      setup_.barrier();  // Building a graph may wait for the other GPUs of this process.
    }
    enqueue_barrier(group);
    stream_->record(*events_[0]);
    const Stopwatch queueing;
    for (int launch = 0; launch < launches; ++launch) loop();
    stream_->record(*events_[1]);
    queueing_seconds_ = queueing.seconds() / operations;
  });
  return std::max(events_[1]->seconds_since(*events_[0]) / operations, kShortestSeconds);
}

double Runner::time_apart(Collectives& group, const Operation& operation) {
  const double operations = static_cast<double>(loop_.iterations) * loop_.aggregated;
  double seconds = 0;
  queueing_seconds_ = 0;
  for (int iteration = 0; iteration < loop_.iterations; ++iteration) {
    setup_.barrier();
    group.as_one_operation(*stream_, [&] {
      stream_->record(*events_[0]);
      const Stopwatch queueing;
      enqueue_iterations(group, operation, 1);
      stream_->record(*events_[1]);
      queueing_seconds_ += queueing.seconds() / operations;
    });
    seconds += events_[1]->seconds_since(*events_[0]) / operations;
  }
  return std::max(seconds, kShortestSeconds);
}

std::vector<double> Runner::time_each(Collectives& group, const Operation& operation) {
  shift_bytes_ = 0;
  run_timed(group, [&] {
    enqueue_barrier(group);
    stream_->record(*events_[0]);
    for (std::size_t i = 1; i < events_.size(); ++i) {
      enqueue_iterations(group, operation, 1);
      stream_->record(*events_[i]);
    }
  });
  std::vector<double> seconds;
  for (std::size_t i = 1; i < events_.size(); ++i) {
    seconds.push_back(events_[i]->seconds_since(*events_[i - 1]) / loop_.aggregated);
  }
  return seconds;
}

}  // namespace assay::sweep
