#pragma once

#include <functional>
#include <istream>
#include <span>
#include <string>
#include <string_view>

namespace assay {

/// A stream that cannot seek, but shows its start before it is read. Exceptions of the source pass through it.
class BlockStream final : private std::streambuf, public std::istream {
 public:
  static constexpr std::size_t kBlockBytes = 1U << 16U;

  /// Writes the next bytes and returns their number, which is 0 only at the end.
  using Source = std::function<std::size_t(std::span<char>)>;

  explicit BlockStream(Source source);

  /// The first block, as long as nothing has been read.
  [[nodiscard]] std::string_view head() const { return {eback(), egptr()}; }

  /// All that is left of the current block, or the next block; empty at the end. Valid until the next read.
  std::string_view next_block();

 private:
  int underflow() override;

  Source source_;
  std::string block_;
};

}  // namespace assay
