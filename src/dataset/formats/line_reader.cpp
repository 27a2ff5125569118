#include "dataset/formats/line_reader.hpp"

#include <fmt/format.h>

#include <istream>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "dataset/limits.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset {

void LineReader::fail(const std::string& cause) const {
  throw InputError(fmt::format("{}, line {}: {}", path_, line_number_, cause));
}

bool LineReader::refill() {
  constexpr std::streamsize kBlockBytes = 1 << 15;
  constexpr std::size_t kLongestCharacter = 4;
  if (stream_->eof()) return false;
  std::string block(kBlockBytes, '\0');
  stream_->read(block.data(), kBlockBytes);
  if (stream_->fail() && !stream_->eof()) throw InputError(fmt::format("{}: the file cannot be read", path_));
  block.resize(static_cast<std::size_t>(stream_->gcount()));
  if (!started_ && block.starts_with("\xFF\xFE")) encoding_ = "UTF-16LE";
  if (!started_ && block.starts_with("\xFE\xFF")) encoding_ = "UTF-16BE";
  started_ = true;

  text_.erase(0, next_);
  next_ = 0;
  if (encoding_ == nullptr) {
    text_ += block;
    return true;
  }
  undecoded_ += block;
  undecoded_.erase(0, append_as_utf8(undecoded_, encoding_, text_));
  if (undecoded_.size() >= (stream_->eof() ? 1 : kLongestCharacter))
    throw InputError(fmt::format("{}: the UTF-16 text is damaged", path_));
  return true;
}

std::optional<std::string_view> LineReader::next() {
  for (;;) {
    std::string_view rest = std::string_view(text_).substr(next_);
    const std::string_view line = take_line(rest);
    if (std::ssize(line) > kLongestLineBytes) {
      ++line_number_;
      fail(fmt::format("the line is longer than the limit of {} MiB", kLongestLineBytes >> 20));
    }
    if (rest.empty() && refill()) continue;  // The line, or its CRLF, may go on in the next block.
    if (next_ == text_.size()) return std::nullopt;
    last_ = next_;
    next_ = text_.size() - rest.size();
    ++line_number_;
    return without_byte_order_mark(line);  // Joined files have a mark at each joint.
  }
}

void LineReader::put_back() {
  next_ = last_;
  --line_number_;
}

}  // namespace assay::dataset
