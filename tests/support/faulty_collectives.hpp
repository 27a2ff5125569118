// Collectives with a planted fault, for the CPU backend.
#pragma once

#include <functional>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "cluster/collectives.hpp"
#include "tests/support/support.hpp"

namespace assay::test {

/// Calls `tamper` after each operation, with the world ranks of the group and the bytes that this rank received.
class FaultyCollectives final : public cluster::Collectives {
 public:
  using Tamper = std::function<void(const std::vector<int>& members, std::span<unsigned char> output)>;
  using DataType = cluster::DataType;
  using ReduceOp = cluster::ReduceOp;
  using Stream = kernels::Stream;

  /// `inner` spans the world unless `members` says otherwise.
  FaultyCollectives(std::unique_ptr<Collectives> inner, Tamper tamper, std::vector<int> members = {})
      : inner_(std::move(inner)), tamper_(std::move(tamper)), members_(std::move(members)) {
    if (!members_.empty()) return;
    members_.resize(inner_->size());
    std::iota(members_.begin(), members_.end(), 0);
  }

  [[nodiscard]] int rank() const override { return inner_->rank(); }
  [[nodiscard]] int size() const override { return inner_->size(); }

  std::unique_ptr<Collectives> split(int color, int key) override {
    auto part = inner_->split(color, key);
    if (!part) return nullptr;
    std::vector<int> members(part->size());
    part->all_gather(&members_[rank()], members.data(), 1, DataType::kInt32, *cpu().make_stream());
    return std::make_unique<FaultyCollectives>(std::move(part), tamper_, members);
  }

  void broadcast(const void* send, void* receive, std::int64_t count, DataType type, int root,
                 Stream& stream) override {
    inner_->broadcast(send, receive, count, type, root, stream);
    tamper(receive, count * size_of(type));
  }
  void reduce(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp op, int root,
              Stream& stream) override {
    inner_->reduce(send, receive, count, type, op, root, stream);
    if (rank() == root) tamper(receive, count * size_of(type));
  }
  void all_reduce(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp op,
                  Stream& stream) override {
    inner_->all_reduce(send, receive, count, type, op, stream);
    tamper(receive, count * size_of(type));
  }
  void all_gather(const void* send, void* receive, std::int64_t count, DataType type, Stream& stream) override {
    inner_->all_gather(send, receive, count, type, stream);
    tamper(receive, count * size_of(type) * size());
  }
  void reduce_scatter(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp op,
                      Stream& stream) override {
    inner_->reduce_scatter(send, receive, count, type, op, stream);
    tamper(receive, count * size_of(type));
  }
  void exchange(std::span<const cluster::Send> sends, std::span<const cluster::Receive> receives,
                Stream& stream) override {
    inner_->exchange(sends, receives, stream);
    if (!receives.empty()) tamper(receives.back().data, receives.back().bytes);
  }

 private:
  void tamper(void* output, std::size_t bytes) { tamper_(members_, {static_cast<unsigned char*>(output), bytes}); }

  std::unique_ptr<Collectives> inner_;
  Tamper tamper_;
  std::vector<int> members_;
};

}  // namespace assay::test
