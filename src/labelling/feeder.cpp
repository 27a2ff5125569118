#include "labelling/feeder.hpp"

#include <algorithm>

namespace assay::dft {

Feeder::Feeder(cluster::WorkQueue& queue, const dataset::WorkFolder& folder, std::int64_t tasks, int ranks)
    : queue_(&queue), list_(folder), tasks_(tasks), ranks_(ranks), undrawn_(tasks) {}

// A draw keeps the device waiting for a message, so far from the end a rank draws for many steps ahead. The reserve
// is at most a sixteenth of its even share of what is left, and so melts away before it could hold anyone up.
void Feeder::draw(std::int64_t needed) {
  constexpr std::int64_t kLargestReserve = 512;
  constexpr std::int64_t kReservesPerShare = 16;
  const std::int64_t ahead = std::min(kLargestReserve, undrawn_ / (kReservesPerShare * ranks_));
  const cluster::Range range = queue_->take(std::max(needed, ahead));
  undrawn_ = range.empty() ? 0 : tasks_ - range.end;
  if (!range.empty()) std::ranges::move(list_.read(range.begin, range.end), std::back_inserter(reserve_));
}

std::int64_t Feeder::feed(Evaluator& evaluator, JournalWriter& scribe, std::int64_t resident) {
  // In a small set, the first rank to start could otherwise fill its pool with the work of all.
  const std::int64_t even_share = (tasks_ + ranks_ - 1) / ranks_;
  const std::int64_t room = std::clamp<std::int64_t>(evaluator.wanted(), resident == 0 ? 1 : 0, even_share - resident);
  if (std::ssize(reserve_) < room && undrawn_ > 0) draw(room - std::ssize(reserve_));
  const std::int64_t count = std::min<std::int64_t>(room, std::ssize(reserve_));
  for (std::int64_t i = 0; i < count; ++i) {
    scribe.expect(reserve_.front().index, evaluator.matrix_shape(reserve_.front().molecule));
    evaluator.submit({reserve_.front().index, std::move(reserve_.front().molecule)});
    reserve_.pop_front();
  }
  return count;
}

}  // namespace assay::dft
