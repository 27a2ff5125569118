// Collectives between GPUs. The only file that calls NCCL.
#include "cluster/backends.hpp"
#include "kernels/api/error.hpp"

#ifdef ASSAY_WITH_CUDA

#include <fmt/core.h>
#include <nccl.h>

#include <atomic>
#include <exception>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "cluster/host_group.hpp"
#include "kernels/api/activity.hpp"
#include "kernels/cuda/check.hpp"
#include "kernels/math/element.hpp"

namespace assay::cluster {
namespace {

using kernels::Stream;
using kernels::Waiting;
using kernels::cuda::native;

std::string explain(ncclResult_t status, const char* what) {
  const std::string detail = ncclGetLastError(nullptr);
  return fmt::format("NCCL failed in {}: {}{}{}", what, ncclGetErrorString(status), detail.empty() ? "" : ": ", detail);
}

void check(ncclResult_t status, const char* what) {
  if (status != ncclSuccess) throw RunError(explain(status, what));
}

/// A call that may block until other ranks make theirs.
template <typename Call>
void call(const char* what, Call nccl_call) {
  const Waiting waiting(what, Waiting::For::kRanks);
  check(nccl_call(), what);
}

ncclDataType_t nccl_type(DataType type) {
  switch (type) {
    case DataType::kInt8:
      return ncclInt8;
    case DataType::kUint8:
      return ncclUint8;
    case DataType::kInt32:
      return ncclInt32;
    case DataType::kUint32:
      return ncclUint32;
    case DataType::kInt64:
      return ncclInt64;
    case DataType::kUint64:
      return ncclUint64;
    case DataType::kHalf:
      return ncclFloat16;
    case DataType::kFloat:
      return ncclFloat32;
    case DataType::kDouble:
      return ncclFloat64;
    case DataType::kBfloat16:
      return ncclBfloat16;
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 24, 0)
    case DataType::kFloat8E4M3:
      return ncclFloat8e4m3;
    case DataType::kFloat8E5M2:
      return ncclFloat8e5m2;
#endif
    default:
      throw InputError("8-bit floats need NCCL 2.24 or later");
  }
}

/// The live communicators, for other threads. The thread that removes one must destroy or abort it.
class Registry {
 public:
  static Registry& instance() {
    static Registry registry;
    return registry;
  }
  void add(ncclComm_t comm) {
    const std::scoped_lock lock(mutex_);
    comms_.insert(comm);
  }
  bool take(ncclComm_t comm) {
    const std::scoped_lock lock(mutex_);
    return comms_.erase(comm) > 0;
  }
  /// Aborting a communicator frees it, so a later one may get its address.
  [[nodiscard]] int aborts() const { return aborts_; }
  std::set<ncclComm_t> take_all() {
    const std::scoped_lock lock(mutex_);
    ++aborts_;
    return std::exchange(comms_, {});
  }
  ncclResult_t background_status() {
    const std::scoped_lock lock(mutex_);
    for (ncclComm_t comm : comms_) {
      ncclResult_t status = ncclSuccess;
      if (ncclCommGetAsyncError(comm, &status) != ncclSuccess) continue;
      if (status != ncclSuccess && status != ncclInProgress) return status;
    }
    return ncclSuccess;
  }

 private:
  std::mutex mutex_;
  std::set<ncclComm_t> comms_;
  std::atomic<int> aborts_{0};
};

class NcclCollectives final : public Collectives {
 public:
  explicit NcclCollectives(ncclComm_t comm) : comm_(comm) {
    Registry::instance().add(comm_);
    check(ncclCommUserRank(comm_, &rank_), "ncclCommUserRank");
    check(ncclCommCount(comm_, &size_), "ncclCommCount");
  }
  ~NcclCollectives() override {
    // After an error the other ranks may never finish their part; the communicator is aborted with the job.
    if (std::uncaught_exceptions() > 0 || is_aborted() || !Registry::instance().take(comm_)) return;
    const Waiting waiting("NCCL's shutdown", Waiting::For::kRanks);
    ncclCommDestroy(comm_);
  }
  NcclCollectives(const NcclCollectives&) = delete;
  NcclCollectives& operator=(const NcclCollectives&) = delete;

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  std::unique_ptr<Collectives> split(int color, int key) override {
    require_alive();
    ncclComm_t part = nullptr;
    call("a split into groups",
         [&] { return ncclCommSplit(comm_, color < 0 ? NCCL_SPLIT_NOCOLOR : color, key, &part, nullptr); });
    return part == nullptr ? nullptr : std::make_unique<NcclCollectives>(part);
  }

  void broadcast(const void* send, void* receive, std::int64_t count, DataType type, int root,
                 Stream& stream) override {
    queue("broadcast",
          [&] { return ncclBroadcast(send, receive, count, nccl_type(type), root, comm_, native(stream)); });
  }
  void reduce(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp op, int root,
              Stream& stream) override {
    queue("reduce", [&] {
      return ncclReduce(send, receive, count, nccl_type(type), nccl_op(op, type), root, comm_, native(stream));
    });
  }
  void all_reduce(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp op,
                  Stream& stream) override {
    queue("all_reduce", [&] {
      return ncclAllReduce(send, receive, count, nccl_type(type), nccl_op(op, type), comm_, native(stream));
    });
  }
  void all_gather(const void* send, void* receive, std::int64_t count, DataType type, Stream& stream) override {
    queue("all_gather", [&] { return ncclAllGather(send, receive, count, nccl_type(type), comm_, native(stream)); });
  }
  void reduce_scatter(const void* send, void* receive, std::int64_t count, DataType type, ReduceOp op,
                      Stream& stream) override {
    queue("reduce_scatter", [&] {
      return ncclReduceScatter(send, receive, count, nccl_type(type), nccl_op(op, type), comm_, native(stream));
    });
  }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives, Stream& stream) override {
    require_alive();
    begin_group();
    for (const Send& out : sends) {
      if (out.bytes > 0) check(ncclSend(out.data, out.bytes, ncclUint8, out.peer, comm_, native(stream)), "a send");
    }
    for (const Receive& in : receives) {
      if (in.bytes > 0) check(ncclRecv(in.data, in.bytes, ncclUint8, in.peer, comm_, native(stream)), "a receive");
    }
    launch("send/receive", ncclGroupEnd);
  }

  void begin_group() override { check(ncclGroupStart(), "ncclGroupStart"); }
  void end_group() override { launch("a group of collectives", ncclGroupEnd); }

  std::shared_ptr<void> allocate_registered(std::int64_t bytes) override {
    void* data = nullptr;
    void* registration = nullptr;
    check(ncclMemAlloc(&data, bytes), "ncclMemAlloc");
    check(ncclCommRegister(comm_, data, bytes, &registration), "ncclCommRegister");
    return {data, [comm = comm_, registration](void* memory) {
              if (std::uncaught_exceptions() > 0) return;
              ncclCommDeregister(comm, registration);
              ncclMemFree(memory);
            }};
  }

 private:
  [[nodiscard]] bool is_aborted() const { return Registry::instance().aborts() != aborts_before_; }

  void require_alive() const {
    if (is_aborted()) throw RunError("NCCL's communicators were aborted after a rank's failure");
  }

  template <typename Call>
  void queue(const char* what, Call nccl_call) {
    require_alive();
    launch(what, nccl_call);
  }

  template <typename Call>
  void launch(const char* what, Call nccl_call) {
    kernels::activity().queues_collectives.store(true, std::memory_order_relaxed);
    call(what, nccl_call);
  }

  ncclRedOp_t nccl_op(ReduceOp op, DataType type) {
    switch (op) {
      case ReduceOp::kSum:
        return ncclSum;
      case ReduceOp::kProd:
        return ncclProd;
      case ReduceOp::kMax:
        return ncclMax;
      case ReduceOp::kMin:
        return ncclMin;
      case ReduceOp::kAvg:
        return ncclAvg;
      case ReduceOp::kMulSum:
        break;
    }
    const auto [entry, is_new] = mul_sums_.try_emplace(type);
    if (is_new) {
      kernels::with_elements(type, nullptr, [&, made = &entry->second]<typename T>(T* /*tag*/) {
        auto factor = static_cast<T>(kernels::mul_sum_factor(rank_));
        check(ncclRedOpCreatePreMulSum(made, &factor, nccl_type(type), ncclScalarHostImmediate, comm_), "mulsum");
      });
    }
    return entry->second;
  }

  ncclComm_t comm_;
  int aborts_before_ = Registry::instance().aborts();
  int rank_ = 0;
  int size_ = 1;
  std::map<DataType, ncclRedOp_t> mul_sums_;  // Freed with the communicator.
};

}  // namespace

std::unique_ptr<Collectives> make_nccl_collectives(const HostGroup& group) {
  ncclUniqueId id{};
  if (group.rank() == 0) check(ncclGetUniqueId(&id), "start-up");
  std::string bytes(id.internal, sizeof(id.internal));
  group.broadcast(bytes, 0);
  bytes.copy(id.internal, sizeof(id.internal));
  ncclComm_t comm = nullptr;
  call("NCCL's start-up", [&] { return ncclCommInitRank(&comm, group.size(), id, group.rank()); });
  return std::make_unique<NcclCollectives>(comm);
}

std::string nccl_version() {
  int code = 0;
  check(ncclGetVersion(&code), "ncclGetVersion");
  return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

std::string nccl_background_error() {
  const ncclResult_t status = Registry::instance().background_status();
  return status == ncclSuccess ? "" : explain(status, "a transfer");
}

void abort_nccl() {
  for (ncclComm_t comm : Registry::instance().take_all()) ncclCommAbort(comm);
}

}  // namespace assay::cluster

#else

namespace assay::cluster {

std::unique_ptr<Collectives> make_nccl_collectives(const HostGroup& /*group*/) {
  throw RunError("this build has no NCCL");
}

std::string nccl_version() { return {}; }

std::string nccl_background_error() { return {}; }

void abort_nccl() {}

}  // namespace assay::cluster

#endif
