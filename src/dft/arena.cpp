#include "dft/arena.hpp"

#include <algorithm>
#include <functional>

#include "kernels/api/error.hpp"

namespace assay::dft {

std::int64_t Arena::reserved_bytes() const {
  std::int64_t sum = 0;
  for (const Slab& slab : slabs_) sum += slab.memory.size();
  return sum;
}

std::byte* Arena::take(std::int64_t bytes, std::int64_t unused_bytes) {
  const std::int64_t limit = limit_bytes_ - unused_bytes;
  if (reserved_bytes() > limit) free_empty_slabs();
  if (reserved_bytes() > limit) return nullptr;
  std::byte* range = take_from_gaps(bytes);
  if (range == nullptr && grow(bytes, limit)) range = take_from_gaps(bytes);
  if (range != nullptr) taken_bytes_ += bytes;
  return range;
}

std::byte* Arena::take_from_gaps(std::int64_t bytes) {
  for (Slab& slab : slabs_) {
    const auto gap =
        std::find_if(slab.gaps.begin(), slab.gaps.end(), [&](const auto& one) { return one.second >= bytes; });
    if (gap == slab.gaps.end()) continue;
    const auto [offset, length] = *gap;
    slab.gaps.erase(gap);
    if (length > bytes) slab.gaps[offset + bytes] = length - bytes;
    return slab.memory.data() + offset;
  }
  return nullptr;
}

void Arena::free_empty_slabs() {
  slabs_.remove_if(
      [](const Slab& slab) { return !slab.gaps.empty() && slab.gaps.begin()->second == slab.memory.size(); });
}

// Each slab doubles what is reserved, so a short run takes little and a long one needs few slabs.
bool Arena::grow(std::int64_t bytes, std::int64_t limit_bytes) {
  constexpr std::int64_t kLargestUsualSlab = std::int64_t{2} << 30;
  free_empty_slabs();
  const std::int64_t room = (limit_bytes - reserved_bytes()) / kAlignment * kAlignment;
  if (bytes > room) return false;
  const std::int64_t ample =
      std::clamp(std::min(std::max(reserved_bytes(), 4 * bytes), kLargestUsualSlab), bytes, room);
  for (const std::int64_t size : {ample, bytes}) {
    try {
      slabs_.push_back({device::Buffer<std::byte>(device_, size), {{0, size}}});
      return true;
    } catch (const OutOfMemory&) {
      continue;  // Something else has taken the memory since the limit was set.
    }
  }
  return false;
}

void Arena::give_back(std::byte* range, std::int64_t bytes) {
  taken_bytes_ -= bytes;
  Slab& slab = *std::find_if(slabs_.begin(), slabs_.end(), [&](const Slab& one) {
    return std::less_equal<>()(one.memory.data(), range) && std::less<>()(range, one.memory.data() + one.memory.size());
  });
  const auto gap = slab.gaps.emplace(range - slab.memory.data(), bytes).first;
  const auto merge_with_next = [&](auto first) {
    const auto next = std::next(first);
    if (next == slab.gaps.end() || first->first + first->second != next->first) return;
    first->second += next->second;
    slab.gaps.erase(next);
  };
  merge_with_next(gap);
  if (gap != slab.gaps.begin()) merge_with_next(std::prev(gap));
}

}  // namespace assay::dft
