#pragma once

#include <zlib.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace assay {

/// Unpacks gzip or zlib data. libarchive would not verify gzip's checksum. Failures are InputErrors.
class Inflater {
 public:
  /// `next_block` gives the packed bytes, and an empty block at their end. `place` begins every message.
  Inflater(std::function<std::string_view()> next_block, std::string place);
  ~Inflater() { inflateEnd(&state_); }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;

  /// Returns the number of bytes written, which is 0 only at the end.
  std::size_t read(std::span<char> bytes);

 private:
  [[noreturn]] void fail(std::string_view cause) const;

  std::function<std::string_view()> next_block_;
  std::string place_;
  z_stream state_ = {};
  bool between_members_ = false;
};

}  // namespace assay
