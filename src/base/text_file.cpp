#include "base/text_file.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <utility>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "kernels/api/error.hpp"

namespace assay {
namespace {

[[noreturn]] void fail_to_read(const std::string& path) {
  const std::string reason = std::generic_category().message(errno);
  throw InputError(fmt::format("cannot read {}: {}", path, reason));
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

}  // namespace

bool TextDecoder::append_block(std::string& text) {
  constexpr std::streamsize kBlockBytes = 1 << 15;
  constexpr std::size_t kLongestCharacter = 4;
  if (stream_->eof()) return false;
  std::string block(kBlockBytes, '\0');
  stream_->read(block.data(), kBlockBytes);
  if (stream_->fail() && !stream_->eof()) fail_to_read(path_);
  block.resize(static_cast<std::size_t>(stream_->gcount()));
  if (!started_ && block.starts_with("\xFF\xFE")) encoding_ = "UTF-16LE";
  if (!started_ && block.starts_with("\xFE\xFF")) encoding_ = "UTF-16BE";
  started_ = true;

  if (encoding_ == nullptr) {
    text += block;
    return true;
  }
  undecoded_ += block;
  undecoded_.erase(0, append_as_utf8(undecoded_, encoding_, text));
  if (undecoded_.size() >= (stream_->eof() ? 1 : kLongestCharacter))
    throw InputError(fmt::format("{}: the UTF-16 text is damaged", path_));
  return true;
}

std::string read_text_file(const std::string& path, std::size_t most_bytes, const std::string& too_large) {
  std::error_code no_size;
  if (const auto bytes = std::filesystem::file_size(path, no_size); !no_size && bytes > most_bytes)
    throw InputError(too_large);
  std::ifstream stream(path, std::ios::binary);
  if (!stream) fail_to_read(path);
  std::string text;
  for (TextDecoder decoder(stream, path); decoder.append_block(text);) {
    if (text.size() > most_bytes) throw InputError(too_large);
  }
  text.erase(0, text.size() - without_byte_order_mark(text).size());
  return text;
}

void LineReader::fail(const std::string& cause) const {
  throw InputError(fmt::format("{}, line {}: {}", decoder_.path(), line_number_, cause));
}

std::optional<std::string_view> LineReader::next() {
  for (;;) {
    std::string_view rest = std::string_view(text_).substr(next_);
    const std::string_view line = take_line(rest);
    if (std::ssize(line) > kLongestLineBytes) {
      ++line_number_;
      fail(fmt::format("the line is longer than the limit of {} MiB", kLongestLineBytes >> 20));
    }
    if (rest.empty() && decoder_.append_block(text_)) {  // The line, or its CRLF, may go on in that block.
      text_.erase(0, std::exchange(next_, 0));
      continue;
    }
    if (next_ == text_.size()) return std::nullopt;
    last_ = next_;
    next_ = text_.size() - rest.size();
    ++line_number_;
    return without_byte_order_mark(line);  // Concatenated files have a mark where each begins.
  }
}

void LineReader::put_back() {
  next_ = last_;
  --line_number_;
}

}  // namespace assay
