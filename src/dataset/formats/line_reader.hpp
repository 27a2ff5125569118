#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

namespace assay::dataset {

/// The lines of a text file of any size, whatever its line ends, in UTF-8 or, after a byte-order mark, UTF-16.
class LineReader {
 public:
  LineReader(std::istream& stream, std::string path) : stream_(&stream), path_(std::move(path)) {}

  /// Valid until the next call. Refuses a line beyond the limit.
  std::optional<std::string_view> next();

  /// Makes next() give the last line again.
  void put_back();

  /// Of the last line, from 1.
  [[nodiscard]] std::int64_t line_number() const { return line_number_; }

  /// Throws InputError, naming the file and the last line.
  [[noreturn]] void fail(const std::string& cause) const;

 private:
  bool refill();

  std::istream* stream_;
  std::string path_;
  const char* encoding_ = nullptr;  ///< Set for UTF-16.
  bool started_ = false;
  std::string undecoded_;
  std::string text_;
  std::size_t last_ = 0;  ///< Where in text_ the last line begins.
  std::size_t next_ = 0;
  std::int64_t line_number_ = 0;
};

}  // namespace assay::dataset
