#include "sweep/runner.hpp"

#include <algorithm>
#include <functional>

#include "device/sweep_kernels.hpp"

namespace assay::sweep {
namespace {

using cluster::Collectives;

// An operation with nothing to do, such as one rank's in place, can take less than a tick of the clock.
constexpr double kShortestSeconds = 1e-9;

}  // namespace

Runner::Runner(device::Device& device, std::int64_t capacity_bytes, const LoopOptions& loop, Collectives* register_with)
    : device_(device),
      capacity_bytes_(std::max<std::int64_t>(capacity_bytes, 1)),
      loop_(loop),
      stream_(device.make_stream()),
      kernels_(device::make_sweep_kernels(device)),
      send_(allocate(register_with)),
      receive_(allocate(register_with)),
      token_(device::to_device(device, *stream_, std::vector{0.0F})),
      events_(std::min(loop.iterations, kMostSampledIterations) + 1) {
  for (auto& event : events_) event = device.make_event();
}

std::shared_ptr<void> Runner::allocate(Collectives* register_with) {
  std::shared_ptr<void> memory =
      register_with != nullptr ? register_with->allocate_registered(capacity_bytes_) : nullptr;
  if (!memory) {
    const auto buffer = std::make_shared<device::Buffer<std::byte>>(device_, capacity_bytes_);
    memory = {buffer, buffer->data()};
  }
  stream_->zero(memory.get(), capacity_bytes_);
  return memory;
}

Runner::Buffers Runner::first_buffers(const Operation& operation) const {
  auto* receive = static_cast<std::byte*>(receive_.get());
  if (!operation.in_place) return {static_cast<std::byte*>(send_.get()), receive};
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
    receives_.push_back({buffers.receive, block, operation.origin().first_rank});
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
  for (int iteration = 0; iteration < iterations; ++iteration) {
    if (loop_.aggregated > 1) group.begin_group();
    for (int k = 0; k < loop_.aggregated; ++k, shift_bytes_ += bytes) {
      if (shift_bytes_ + bytes > capacity_bytes_) shift_bytes_ = 0;
      enqueue(group, operation, {first.send + shift_bytes_, first.receive + shift_bytes_});
    }
    if (loop_.aggregated > 1) group.end_group();
    if (loop_.blocking) stream_->synchronize();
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
    stream_->zero(receive_.get(), operation.bytes());
    kernels_->fill(buffers.send, operation.send_count(), pattern, operation.rank, *stream_);
    enqueue(group, operation, buffers);
    const std::int64_t count = operation.has_output() ? operation.receive_count() : 0;
    wrong += kernels_->count_wrong(buffers.receive, count, pattern, operation.origin(), *stream_);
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

double Runner::time_loop(Collectives& group, const Operation& operation) {
  shift_bytes_ = 0;
  std::function<void()> loop = [&] { enqueue_iterations(group, operation, loop_.iterations); };
  if (loop_.graph_launches > 0) loop = kernels_->capture(loop, *stream_);
  const int launches = std::max(loop_.graph_launches, 1);
  enqueue_barrier(group);
  stream_->record(*events_[0]);
  for (int launch = 0; launch < launches; ++launch) loop();
  stream_->record(*events_[1]);
  const double operations = static_cast<double>(launches) * loop_.iterations * loop_.aggregated;
  return std::max(events_[1]->seconds_since(*events_[0]) / operations, kShortestSeconds);
}

std::vector<double> Runner::time_each(Collectives& group, const Operation& operation) {
  shift_bytes_ = 0;
  enqueue_barrier(group);
  stream_->record(*events_[0]);
  for (std::size_t i = 1; i < events_.size(); ++i) {
    enqueue_iterations(group, operation, 1);
    stream_->record(*events_[i]);
  }
  std::vector<double> seconds;
  for (std::size_t i = 1; i < events_.size(); ++i) {
    seconds.push_back(events_[i]->seconds_since(*events_[i - 1]) / loop_.aggregated);
  }
  return seconds;
}

}  // namespace assay::sweep
