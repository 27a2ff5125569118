// Collectives on device memory: NCCL between GPUs, MPI on the CPU backend.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "kernels/api/data_type.hpp"
#include "kernels/api/stream.hpp"

namespace assay::cluster {

using kernels::DataType;
using kernels::ReduceOp;

struct Send {
  const void* data = nullptr;
  std::int64_t bytes = 0;
  int peer = 0;
};

struct Receive {
  void* data = nullptr;
  std::int64_t bytes = 0;
  int peer = 0;
};

/// A group of ranks. Calls are queued on the stream (on the CPU backend they block), so every rank must issue its
/// calls in one order across all groups. Counts are elements and may pass 2^31. Roots and peers are ranks of this
/// group. As in NCCL, an operation is in place when the smaller buffer is this rank's block of the larger.
class Collectives {
 public:
  virtual ~Collectives() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// The ranks that pass the same `color`, ordered by `key`; null for a negative color. All ranks call it.
  [[nodiscard]] virtual std::unique_ptr<Collectives> split(int color, int key) = 0;

  virtual void broadcast(const void* send, void* receive, std::int64_t count, DataType type, int root,
                         kernels::Stream& stream) = 0;
  virtual void reduce(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp op, int root,
                      kernels::Stream& stream) = 0;
  virtual void all_reduce(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp op,
                          kernels::Stream& stream) = 0;

  /// `count` is one rank's block in these two.
  virtual void all_gather(const void* send, void* receive, std::int64_t count, DataType type,
                          kernels::Stream& stream) = 0;
  virtual void reduce_scatter(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp op,
                              kernels::Stream& stream) = 0;

  /// Runs the transfers side by side. Only the ranks named take part; transfers between two ranks match in order and
  /// must agree in size. A rank may send to itself, and empty transfers are skipped.
  virtual void exchange(std::span<const Send> sends, std::span<const Receive> receives, kernels::Stream& stream) = 0;

  /// The calls between these two start as one launch. The CPU backend runs them one by one.
  virtual void begin_group() {}
  virtual void end_group() {}

  /// Device memory that the transport may use without staging copies; null if it has no such thing. It must not
  /// outlive the group.
  [[nodiscard]] virtual std::shared_ptr<void> allocate_registered(std::int64_t /*bytes*/) { return {}; }
};

}  // namespace assay::cluster
