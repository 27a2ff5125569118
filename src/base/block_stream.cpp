#include "base/block_stream.hpp"

namespace assay {

BlockStream::BlockStream(Source source) : std::istream(this), source_(std::move(source)), block_(kBlockBytes, '\0') {
  exceptions(badbit);
  sgetc();
}

int BlockStream::underflow() {
  std::size_t filled = 0;
  while (source_ && filled < block_.size()) {
    const std::size_t count = source_(std::span(block_).subspan(filled));
    if (count == 0) source_ = nullptr;
    filled += count;
  }
  setg(block_.data(), block_.data(), block_.data() + filled);
  return filled == 0 ? std::char_traits<char>::eof() : std::char_traits<char>::to_int_type(block_[0]);
}

std::string_view BlockStream::next_block() {
  sgetc();
  const std::string_view block(gptr(), egptr());
  setg(eback(), egptr(), egptr());
  return block;
}

}  // namespace assay
