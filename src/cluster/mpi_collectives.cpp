// Collectives of the CPU backend. MPI counts in 32 bits, so large operations go in chunks.
#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <vector>

#include "cluster/backends.hpp"
#include "cluster/host_group.hpp"
#include "kernels/api/activity.hpp"
#include "kernels/math/element.hpp"

namespace assay::cluster {
namespace {

using kernels::Stream;
using kernels::Waiting;

constexpr std::int64_t kPieceBytes = std::int64_t{1} << 26;

std::byte* at(void* data, std::int64_t bytes) {
  return data == nullptr ? nullptr : static_cast<std::byte*>(data) + bytes;
}
const std::byte* at(const void* data, std::int64_t bytes) { return static_cast<const std::byte*>(data) + bytes; }

/// Calls `run(first byte, elements)`, an MPI call, for each chunk.
template <typename Run>
void in_chunks(const char* what, std::int64_t count, std::int64_t element_bytes, Run run) {
  const std::int64_t step = kPieceBytes / element_bytes;
  for (std::int64_t first = 0; first < count; first += step) {
    const Waiting waiting(what, Waiting::For::kRanks);
    check_mpi(run(first * element_bytes, static_cast<int>(std::min(step, count - first))), what);
  }
}

struct Reduction {
  MPI_Datatype type;
  MPI_Op op;
};

template <typename T, ReduceOp kOp>
void combine_small_floats(void* in, void* in_out, int* count,
                          MPI_Datatype* /*type*/) {  // NOLINT(*-non-const-parameter)
  for (int i = 0; i < *count; ++i) {
    const auto a = static_cast<double>(static_cast<const T*>(in)[i]);
    const auto b = static_cast<double>(static_cast<const T*>(in_out)[i]);
    double result = a + b;
    if constexpr (kOp == ReduceOp::kProd) result = a * b;
    if constexpr (kOp == ReduceOp::kMax) result = std::max(a, b);
    if constexpr (kOp == ReduceOp::kMin) result = std::min(a, b);
    static_cast<T*>(in_out)[i] = T(result);
  }
}

template <typename T, ReduceOp kOp>
MPI_Op operation(MPI_Op built_in) {
  if constexpr (std::is_arithmetic_v<T>) {
    return built_in;
  } else {
    static MPI_Op own = MPI_OP_NULL;
    if (own == MPI_OP_NULL) check_mpi(MPI_Op_create(combine_small_floats<T, kOp>, 1, &own), "MPI_Op_create");
    return own;
  }
}

template <typename T>
MPI_Datatype mpi_type() {
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? MPI_FLOAT : MPI_DOUBLE;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? MPI_INT8_T : MPI_UINT8_T;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? MPI_INT32_T : MPI_UINT32_T;
  if (sizeof(T) == 8) return std::is_signed_v<T> ? MPI_INT64_T : MPI_UINT64_T;
  return MPI_UINT16_T;
}

Reduction reduction(DataType type, ReduceOp op) {
  return kernels::with_elements(type, nullptr, [op]<typename T>(T* /*tag*/) -> Reduction {
    if (op == ReduceOp::kProd) return {mpi_type<T>(), operation<T, ReduceOp::kProd>(MPI_PROD)};
    if (op == ReduceOp::kMax) return {mpi_type<T>(), operation<T, ReduceOp::kMax>(MPI_MAX)};
    if (op == ReduceOp::kMin) return {mpi_type<T>(), operation<T, ReduceOp::kMin>(MPI_MIN)};
    return {mpi_type<T>(), operation<T, ReduceOp::kSum>(MPI_SUM)};
  });
}

/// data = data·times/over. Integers wrap and truncate, as in NCCL.
void scale(void* data, std::int64_t count, DataType type, int times, int over) {
  kernels::with_elements(type, data, [&]<typename T>(T* values) {
    for (std::int64_t i = 0; i < count; ++i) {
      if constexpr (std::is_integral_v<T>) {
        values[i] = static_cast<T>(static_cast<T>(static_cast<std::uint64_t>(values[i]) * times) / over);
      } else {
        values[i] = static_cast<T>(static_cast<double>(values[i]) * times / over);
      }
    }
  });
}

class MpiCollectives final : public Collectives {
 public:
  explicit MpiCollectives(std::unique_ptr<HostGroup> group) : group_(std::move(group)), comm_(group_->communicator()) {}

  [[nodiscard]] int rank() const override { return group_->rank(); }
  [[nodiscard]] int size() const override { return group_->size(); }

  std::unique_ptr<Collectives> split(int color, int key) override {
    auto part = group_->split(color, key);
    return part ? make_mpi_collectives(std::move(part)) : nullptr;
  }

  void broadcast(const void* send, void* receive, std::int64_t count, DataType type, int root,
                 Stream& stream) override {
    if (rank() == root) stream.copy(receive, send, count * size_of(type));
    in_chunks("broadcast", count * size_of(type), 1, [&](std::int64_t first, int bytes) {
      return MPI_Bcast(at(receive, first), bytes, MPI_BYTE, root, comm_);
    });
  }

  void reduce(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp op, int root,
              Stream& /*stream*/) override {
    const Reduction how = reduction(type, op);
    const bool receives = rank() == root;
    in_chunks("reduce", count, size_of(type), [&](std::int64_t first, int elements) {
      void* out = receives ? at(receive, first) : nullptr;
      return MPI_Reduce(input(at(send, first), out, elements, type, op), out, elements, how.type, how.op, root, comm_);
    });
    if (receives) finish(receive, count, type, op);
  }

  void all_reduce(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp op,
                  Stream& /*stream*/) override {
    const Reduction how = reduction(type, op);
    in_chunks("all_reduce", count, size_of(type), [&](std::int64_t first, int elements) {
      void* out = at(receive, first);
      return MPI_Allreduce(input(at(send, first), out, elements, type, op), out, elements, how.type, how.op, comm_);
    });
    finish(receive, count, type, op);
  }

  void all_gather(const void* send, void* receive, std::int64_t count, DataType type, Stream& stream) override {
    const std::int64_t block = count * size_of(type);
    if (block > kPieceBytes) {
      for (int root = 0; root < size(); ++root) broadcast(send, at(receive, root * block), count, type, root, stream);
      return;
    }
    stream.copy(at(receive, rank() * block), send, block);
    in_chunks("all_gather", block, 1, [&](std::int64_t /*first*/, int bytes) {
      return MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, receive, bytes, MPI_BYTE, comm_);
    });
  }

  void reduce_scatter(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp op,
                      Stream& stream) override {
    const std::int64_t block = count * size_of(type);
    for (int root = 0; root < size(); ++root) reduce(at(send, root * block), receive, count, type, op, root, stream);
  }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives, Stream& /*stream*/) override {
    std::vector<MPI_Request> requests;
    for (const Receive& in : receives) {
      in_chunks("a receive", in.bytes, 1, [&](std::int64_t first, int bytes) {
        return MPI_Irecv(at(in.data, first), bytes, MPI_BYTE, in.peer, 0, comm_, &requests.emplace_back());
      });
    }
    for (const Send& out : sends) {
      in_chunks("a send", out.bytes, 1, [&](std::int64_t first, int bytes) {
        return MPI_Isend(at(out.data, first), bytes, MPI_BYTE, out.peer, 0, comm_, &requests.emplace_back());
      });
    }
    for (MPI_Request& request : requests) {
      const Waiting waiting("send/receive", Waiting::For::kRanks);
      check_mpi(MPI_Wait(&request, MPI_STATUS_IGNORE), "send/receive");
    }
  }

 private:
  /// What to pass MPI as the send buffer of a reduction.
  const void* input(const void* send, const void* receive, int count, DataType type, ReduceOp op) {
    if (op != ReduceOp::kMulSum) return send == receive ? MPI_IN_PLACE : send;
    scaled_.assign(at(send, 0), at(send, count * size_of(type)));
    scale(scaled_.data(), count, type, kernels::mul_sum_factor(rank()), 1);
    return scaled_.data();
  }

  void finish(void* receive, std::int64_t count, DataType type, ReduceOp op) const {
    if (op == ReduceOp::kAvg) scale(receive, count, type, 1, size());
  }

  std::unique_ptr<HostGroup> group_;
  MPI_Comm comm_;
  std::vector<std::byte> scaled_;
};

}  // namespace

std::unique_ptr<Collectives> make_mpi_collectives(std::unique_ptr<HostGroup> group) {
  if (group->size() == 1) return make_solo_collectives();
  return std::make_unique<MpiCollectives>(std::move(group));
}

}  // namespace assay::cluster
