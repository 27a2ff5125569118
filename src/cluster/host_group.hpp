// An MPI communicator for small host data. Its waits sleep, so a rank that is early leaves its core to the others.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace assay::cluster {

/// Throws RunError unless `status` is MPI_SUCCESS.
void check_mpi(int status, const char* what);

class HostGroup {
 public:
  /// Owns `communicator`. MPI_COMM_NULL makes a group of one that never calls MPI.
  explicit HostGroup(MPI_Comm communicator);
  ~HostGroup();
  HostGroup(const HostGroup&) = delete;
  HostGroup& operator=(const HostGroup&) = delete;

  static std::unique_ptr<HostGroup> of_all_ranks();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] MPI_Comm communicator() const { return communicator_; }

  /// Null for a negative color.
  [[nodiscard]] std::unique_ptr<HostGroup> split(int color, int key) const;
  /// The ranks that share this one's node.
  [[nodiscard]] std::unique_ptr<HostGroup> split_by_node() const;

  /// From now on every collective starts with a reduction of failure flags, and throws PeerFailed if a rank calls
  /// report_failure() instead. A rank that has thrown thus releases the others from whichever collective comes next.
  void check_peers_first() { checks_peers_ = true; }
  void report_failure() const { static_cast<void>(all_healthy(false)); }

  /// The communicator is not freed with the object.
  void leak_communicator() { communicator_ = MPI_COMM_NULL; }

  void barrier() const;
  void all_reduce(void* values, MPI_Datatype type, MPI_Op op, int count = 1) const;
  void broadcast(std::string& bytes, int root) const;
  [[nodiscard]] std::vector<std::string> gather(const std::string& bytes) const;
  [[nodiscard]] std::vector<std::string> all_gather(const std::string& bytes) const;
  void send(const std::string& bytes, int to) const;
  [[nodiscard]] std::string receive(int from) const;

 private:
  [[nodiscard]] bool all_healthy(bool healthy) const;
  void check_peers() const;
  [[nodiscard]] std::vector<std::int64_t> all_lengths(const std::string& bytes) const;

  MPI_Comm communicator_;
  int rank_ = 0;
  int size_ = 1;
  bool checks_peers_ = false;
};

}  // namespace assay::cluster
