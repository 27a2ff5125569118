#include "cluster/mailbox.hpp"

#include <utility>

#include "base/serialise.hpp"

namespace assay::cluster {
namespace {

// Within the eager limit of MPI's transports, so that a message that has begun to arrive needs nothing more of its
// sender, who may be stopped.
constexpr std::size_t kMostTextBytes = 3000;

std::string encode(const Message& message) {
  return to_bytes(message.kind, message.first, message.second, message.text.substr(0, kMostTextBytes));
}

Message decode(const std::string& bytes, int from) {
  Message message{.from = from};
  Decoder decoder(bytes);
  decoder(message.kind, message.first, message.second, message.text);
  return message;
}

bool completed(MPI_Request& request) {
  int done = 0;
  check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "the control thread");
  return done != 0;
}

}  // namespace

Mailbox::Mailbox(const HostGroup& world) : group_(world.split(0, world.rank())), undelivered_(world.size()) {}

void Mailbox::send(int to, Message message) {
  if (to == rank()) {
    message.from = to;
    to_self_.push_back(std::move(message));
    return;
  }
  Transfer& transfer = outgoing_.emplace_back(Transfer{.peer = to, .bytes = encode(message)});
  ++undelivered_[to];
  check_mpi(MPI_Issend(transfer.bytes.data(), static_cast<int>(transfer.bytes.size()), MPI_BYTE, to, 0,
                       group_->communicator(), &transfer.request),
            "the control thread");
}

void Mailbox::send_to_others(const Message& message) {
  for (int to = 0; to < size(); ++to) {
    if (to != rank()) send(to, message);
  }
}

void Mailbox::retire_sent() {
  std::vector<MPI_Request> requests;
  for (const Transfer& transfer : outgoing_) requests.push_back(transfer.request);
  std::vector<int> finished(requests.size());
  int count = 0;
  check_mpi(
      MPI_Testsome(static_cast<int>(requests.size()), requests.data(), &count, finished.data(), MPI_STATUSES_IGNORE),
      "the control thread");
  auto transfer = outgoing_.begin();
  for (MPI_Request request : requests) {
    if (request == MPI_REQUEST_NULL) --undelivered_[transfer->peer];
    transfer = request == MPI_REQUEST_NULL ? outgoing_.erase(transfer) : std::next(transfer);
  }
}

std::optional<Message> Mailbox::receive() {
  if (!to_self_.empty()) {
    Message message = std::move(to_self_.front());
    to_self_.pop_front();
    return message;
  }
  if (size() == 1) return std::nullopt;
  int found = 0;
  MPI_Status status{};
  // A probe that finds nothing drives the network, so only a second one sees what has just come in.
  for (int probe = 0; probe < 2 && found == 0; ++probe) {
    check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, 0, group_->communicator(), &found, &status), "the control thread");
  }
  if (found == 0) {
    if (!outgoing_.empty()) retire_sent();
    return std::nullopt;
  }
  int length = 0;
  MPI_Get_count(&status, MPI_BYTE, &length);
  std::string bytes(length, '\0');
  check_mpi(MPI_Recv(bytes.data(), length, MPI_BYTE, status.MPI_SOURCE, 0, group_->communicator(), MPI_STATUS_IGNORE),
            "the control thread");
  return decode(bytes, status.MPI_SOURCE);
}

// A rank enters the barrier once all its synchronous sends were received, and keeps receiving until all have entered
// (Hoefler, Siebert and Lumsdaine's non-blocking consensus).
bool Mailbox::try_close() {
  if (size() == 1) return true;
  while (receive()) {
  }
  if (!closing_) {
    if (!all_delivered()) return false;
    check_mpi(MPI_Ibarrier(group_->communicator(), &closing_.emplace()), "the control thread");
  }
  return completed(*closing_);
}

void Mailbox::abort_job(int exit_code) {
  if (size() > 1) MPI_Abort(MPI_COMM_WORLD, exit_code);
}

}  // namespace assay::cluster
