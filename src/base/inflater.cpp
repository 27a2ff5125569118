#include "base/inflater.hpp"

#include <fmt/format.h>

#include <new>

#include "kernels/api/error.hpp"

namespace assay {

Inflater::Inflater(std::function<std::string_view()> next_block, std::string place)
    : next_block_(std::move(next_block)), place_(std::move(place)) {
  constexpr int kEitherHeader = 32;
  if (inflateInit2(&state_, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
}

void Inflater::fail(std::string_view cause) const {
  throw InputError(fmt::format("{}: the compressed data is damaged or cut short ({})", place_, cause));
}

std::size_t Inflater::read(std::span<char> bytes) {
  state_.next_out = reinterpret_cast<Bytef*>(bytes.data());
  state_.avail_out = static_cast<uInt>(bytes.size());
  while (state_.avail_out == bytes.size()) {
    if (state_.avail_in == 0) {
      const std::string_view block = next_block_();
      if (block.empty() && between_members_) return 0;
      state_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(block.data()));
      state_.avail_in = static_cast<uInt>(block.size());
    }
    if (between_members_ && *state_.next_in == 0) {  // tar pads what it writes to a pipe.
      ++state_.next_in;
      --state_.avail_in;
      continue;
    }
    const int status = inflate(&state_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) fail(state_.msg == nullptr ? "it ends too soon" : state_.msg);
    between_members_ = status == Z_STREAM_END;
    if (between_members_) inflateReset(&state_);
  }
  return bytes.size() - state_.avail_out;
}

}  // namespace assay
