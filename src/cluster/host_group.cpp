#include "cluster/host_group.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>
#include <thread>

#include "cluster/abortable_group.hpp"
#include "kernels/api/activity.hpp"
#include "kernels/api/error.hpp"

namespace assay::cluster {
namespace {

using kernels::Waiting;

constexpr std::int64_t kChunkBytes = std::int64_t{1} << 30;  // MPI counts in 32 bits.
constexpr int kMessageTag = 1;
constexpr int kGatherTag = 2;

/// Starts a request and waits for it: busily at first, then in sleeps of a twentieth of the wait so far, up to 1 ms.
template <typename Start>
void complete(const char* what, Start start) {
  using namespace std::chrono_literals;
  const Waiting waiting(what, Waiting::For::kRanks);
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(start(&request), what);
  const auto began = std::chrono::steady_clock::now();
  for (int polls = 1;; ++polls) {
    int done = 0;
    check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), what);
    if (done != 0) return;
    const auto waited = std::chrono::steady_clock::now() - began;
    if (polls % 16 == 0 && waited > 500us)
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 20, 1ms));
  }
}

template <typename Start>
void complete_in_chunks(const char* what, std::int64_t bytes, Start start) {
  for (std::int64_t at = 0; at < bytes; at += kChunkBytes) {
    const int count = static_cast<int>(std::min(kChunkBytes, bytes - at));
    complete(what, [&](MPI_Request* request) { return start(at, count, request); });
  }
}

void send_bytes(const void* data, std::int64_t bytes, int to, int tag, MPI_Comm group) {
  complete_in_chunks("a send", bytes, [&](std::int64_t at, int count, MPI_Request* request) {
    return MPI_Isend(static_cast<const char*>(data) + at, count, MPI_BYTE, to, tag, group, request);
  });
}

void receive_bytes(void* data, std::int64_t bytes, int from, int tag, MPI_Comm group) {
  complete_in_chunks("a receive", bytes, [&](std::int64_t at, int count, MPI_Request* request) {
    return MPI_Irecv(static_cast<char*>(data) + at, count, MPI_BYTE, from, tag, group, request);
  });
}

void broadcast_bytes(void* data, std::int64_t bytes, int root, MPI_Comm group) {
  complete_in_chunks("a broadcast", bytes, [&](std::int64_t at, int count, MPI_Request* request) {
    return MPI_Ibcast(static_cast<char*>(data) + at, count, MPI_BYTE, root, group, request);
  });
}

/// All ranks' bytes in one array, as MPI's gathers fill it.
struct Concatenation {
  explicit Concatenation(const std::vector<std::int64_t>& lengths)
      : counts(lengths.begin(), lengths.end()), offsets(lengths.size()) {
    std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
    bytes.resize(offsets.back() + counts.back());
  }
  [[nodiscard]] std::vector<std::string> parts() const {
    std::vector<std::string> all(counts.size());
    for (std::size_t rank = 0; rank < all.size(); ++rank) all[rank] = bytes.substr(offsets[rank], counts[rank]);
    return all;
  }
  std::vector<int> counts;
  std::vector<int> offsets;
  std::string bytes;
};

bool fits_one_call(const std::vector<std::int64_t>& lengths) {
  return std::reduce(lengths.begin(), lengths.end()) <= kChunkBytes;
}

}  // namespace

void check_mpi(int status, const char* what) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw RunError(std::string("MPI failed in ") + what + ": " + text.data());
}

HostGroup::HostGroup(MPI_Comm communicator) : communicator_(communicator) {
  if (communicator_ == MPI_COMM_NULL) return;
  MPI_Comm_rank(communicator_, &rank_);
  MPI_Comm_size(communicator_, &size_);
}

HostGroup::~HostGroup() {
  if (communicator_ != MPI_COMM_NULL) MPI_Comm_free(&communicator_);
}

std::unique_ptr<HostGroup> HostGroup::of_all_ranks() {
  MPI_Comm all = MPI_COMM_NULL;
  check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &all), "start-up");
  return std::make_unique<HostGroup>(all);
}

std::unique_ptr<HostGroup> HostGroup::split(int color, int key) const {
  MPI_Comm part = MPI_COMM_NULL;
  if (size_ > 1) {
    barrier();  // The split itself waits busily.
    const Waiting waiting("a split into groups", Waiting::For::kRanks);
    check_mpi(MPI_Comm_split(communicator_, color < 0 ? MPI_UNDEFINED : color, key, &part), "a split into groups");
  }
  return color < 0 ? nullptr : std::make_unique<HostGroup>(part);
}

std::unique_ptr<HostGroup> HostGroup::split_by_node() const {
  MPI_Comm node = MPI_COMM_NULL;
  if (size_ > 1) {
    const Waiting waiting("a split into nodes", Waiting::For::kRanks);
    check_mpi(MPI_Comm_split_type(communicator_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &node),
              "a split into nodes");
  }
  return std::make_unique<HostGroup>(node);
}

bool HostGroup::all_healthy(bool healthy) const {
  int all = healthy ? 1 : 0;
  complete("a check for failed ranks", [&](MPI_Request* request) {
    return MPI_Iallreduce(MPI_IN_PLACE, &all, 1, MPI_INT, MPI_MIN, communicator_, request);
  });
  return all == 1;
}

void HostGroup::check_peers() const {
  if (checks_peers_ && size_ > 1 && !all_healthy(true)) throw PeerFailed("");
}

void HostGroup::barrier() const {
  if (checks_peers_) return check_peers();
  if (size_ > 1) complete("a barrier", [&](MPI_Request* request) { return MPI_Ibarrier(communicator_, request); });
}

void HostGroup::all_reduce(void* values, MPI_Datatype type, MPI_Op op, int count) const {
  if (size_ == 1) return;
  check_peers();
  complete("a reduction", [&](MPI_Request* request) {
    return MPI_Iallreduce(MPI_IN_PLACE, values, count, type, op, communicator_, request);
  });
}

void HostGroup::broadcast(std::string& bytes, int root) const {
  if (size_ == 1) return;
  check_peers();
  std::int64_t length = std::ssize(bytes);
  broadcast_bytes(&length, sizeof(length), root, communicator_);
  bytes.resize(length);
  broadcast_bytes(bytes.data(), length, root, communicator_);
}

std::vector<std::int64_t> HostGroup::all_lengths(const std::string& bytes) const {
  check_peers();
  std::vector<std::int64_t> lengths(size_, std::ssize(bytes));
  complete("a gather", [&](MPI_Request* request) {
    return MPI_Iallgather(MPI_IN_PLACE, 1, MPI_INT64_T, lengths.data(), 1, MPI_INT64_T, communicator_, request);
  });
  return lengths;
}

std::vector<std::string> HostGroup::gather(const std::string& bytes) const {
  if (size_ == 1) return {bytes};
  const std::vector<std::int64_t> lengths = all_lengths(bytes);
  if (rank_ != 0) {
    send_bytes(bytes.data(), lengths[rank_], 0, kGatherTag, communicator_);
    return {};
  }
  std::vector<std::string> all(size_);
  all[0] = bytes;
  for (int from = 1; from < size_; ++from) {
    all[from].resize(lengths[from]);
    receive_bytes(all[from].data(), lengths[from], from, kGatherTag, communicator_);
  }
  return all;
}

std::vector<std::string> HostGroup::all_gather(const std::string& bytes) const {
  if (size_ == 1) return {bytes};
  const std::vector<std::int64_t> lengths = all_lengths(bytes);
  if (!fits_one_call(lengths)) {
    std::vector<std::string> all(size_);
    all[rank_] = bytes;
    for (int root = 0; root < size_; ++root) broadcast(all[root], root);
    return all;
  }
  Concatenation all(lengths);
  complete("a gather", [&](MPI_Request* request) {
    return MPI_Iallgatherv(bytes.data(), all.counts[rank_], MPI_BYTE, all.bytes.data(), all.counts.data(),
                           all.offsets.data(), MPI_BYTE, communicator_, request);
  });
  return all.parts();
}

void HostGroup::send(const std::string& bytes, int to) const {
  const std::int64_t length = std::ssize(bytes);
  send_bytes(&length, sizeof(length), to, kMessageTag, communicator_);
  send_bytes(bytes.data(), length, to, kMessageTag, communicator_);
}

std::string HostGroup::receive(int from) const {
  std::int64_t length = 0;
  receive_bytes(&length, sizeof(length), from, kMessageTag, communicator_);
  std::string bytes(length, '\0');
  receive_bytes(bytes.data(), length, from, kMessageTag, communicator_);
  return bytes;
}

}  // namespace assay::cluster
