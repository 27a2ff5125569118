#include "cluster/work_queue.hpp"

#include <utility>

#include "cluster/control_thread.hpp"
#include "cluster/world.hpp"

namespace assay::cluster {

WorkQueue::WorkQueue(World& world, std::int64_t total, std::function<void(const QueueProgress&)> on_progress)
    : world_(world) {
  world_.control().set_stoppable(true);
  if (world_.is_root()) world_.control().thread_->open_queue(total, std::move(on_progress));
  own_.total = world_.sum(world_.is_root() ? total : 0);
}

WorkQueue::~WorkQueue() { world_.control().thread_->open_queue(0, {}); }

Range WorkQueue::take(std::int64_t wanted) {
  if (wanted <= 0 || drained_ || world_.control().stop_requested()) return {};
  const Range range = world_.control().thread_->take(wanted);
  drained_ = range.empty() || range.end == own_.total;
  return range;
}

void WorkQueue::finish(std::int64_t count, std::int64_t failed) {
  Control::progress();
  if (count == 0) return;
  own_.finished += count;
  own_.failed += failed;
  world_.control().thread_->post({.kind = Message::Kind::kFinished, .first = count, .second = failed});
}

void WorkQueue::note(std::string text) {
  if (text == note_) return;
  note_ = text;
  world_.control().thread_->post({.kind = Message::Kind::kItemNote, .text = std::move(text)});
}

QueueProgress WorkQueue::close() {
  QueueProgress all{.total = own_.total, .finished = world_.sum(own_.finished), .failed = world_.sum(own_.failed)};
  world_.control().thread_->open_queue(0, {});
  return all;
}

}  // namespace assay::cluster
