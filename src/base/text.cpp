#include "base/text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace assay {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
constexpr std::string_view kMinusSign = "\xE2\x88\x92";  // U+2212, which comes with numbers copied from a paper

bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

std::size_t blank_width(std::string_view text) {
  if (is_blank(text.front())) return 1;
  return text.starts_with(kNoBreakSpace) ? kNoBreakSpace.size() : 0;
}

std::optional<double> parse_plain(std::string_view word) {
  double value = 0;
  const char* const first = word.data();
  const char* const last = first + word.size();
  const auto [end, error] = std::from_chars(first, last, value);
  if (error != std::errc{} || end != last) return std::nullopt;
  return value;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && blank_width(text) > 0) text.remove_prefix(blank_width(text));
  while (!text.empty() && (is_blank(text.back()) || text.ends_with(kNoBreakSpace))) {
    text.remove_suffix(is_blank(text.back()) ? 1 : kNoBreakSpace.size());
  }
  return text;
}

std::string_view take_line(std::string_view& text) {
  const auto* const end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

void split_words(std::string_view line, std::vector<std::string_view>& words) {
  words.clear();
  while (!line.empty()) {
    std::size_t length = 0;
    while (length < line.size() && blank_width(line.substr(length)) == 0) ++length;
    if (length > 0) words.push_back(line.substr(0, length));
    line.remove_prefix(length > 0 ? length : blank_width(line));
  }
}

std::optional<double> parse_real(std::string_view word) {
  constexpr std::size_t kLongestNumber = 400;
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  if (const auto value = parse_plain(word)) return value;
  if (word.size() > kLongestNumber) return std::nullopt;
  std::string plain = lower_case(word);
  replace_all(plain, "*^", "e");
  replace_all(plain, "d", "e");
  replace_all(plain, kMinusSign, "-");
  return parse_plain(plain);
}

std::optional<std::int64_t> parse_integer(std::string_view word) {
  constexpr double kLargestExact = 0x1p53;
  const auto value = parse_real(word);
  if (!value || *value != std::round(*value) || std::abs(*value) > kLargestExact) return std::nullopt;
  return static_cast<std::int64_t>(*value);
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  std::size_t length = std::min(text.size(), kLongest);
  const auto inside_character = [&] { return (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80U; };
  while (length > 0 && length < text.size() && inside_character()) --length;
  std::string shown(text.substr(0, length));
  std::ranges::replace_if(shown, [](char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7F'; }, ' ');
  return "'" + shown + (length < text.size() ? "...'" : "'");
}

}  // namespace assay
