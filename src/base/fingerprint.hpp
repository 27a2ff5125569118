#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace assay {

/// A 64-bit digest of a sequence of values, against accidents and not against malice. It is stored in files, so it
/// must never change. Each value is folded in through SplitMix64's mixer (Steele, Lea, Flood, OOPSLA 2014).
class Fingerprint {
 public:
  void add_integer(std::int64_t value) {
    std::uint64_t x = (state_ ^ static_cast<std::uint64_t>(value)) + 0x9E3779B97F4A7C15U;
    x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
    state_ = x ^ (x >> 31U);
  }

  void add_real(double value) { add_integer(std::bit_cast<std::int64_t>(value)); }

  void add_text(std::string_view text) {
    add_integer(static_cast<std::int64_t>(text.size()));
    for (const char c : text) add_integer(static_cast<unsigned char>(c));
  }

  [[nodiscard]] std::uint64_t value() const { return state_; }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace assay
