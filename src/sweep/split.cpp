#include "sweep/split.hpp"

#include <fmt/core.h>

#include <array>
#include <cctype>
#include <charconv>
#include <string_view>

#include "kernels/api/error.hpp"

namespace assay::sweep {
namespace {

struct Rule {
  std::string_view word;
  std::string_view symbol;
  int least_operand;
  int (*color)(int rank, int operand);
};

constexpr std::array kRules = {Rule{"and", "&", 0, [](int rank, int operand) { return rank & operand; }},
                               Rule{"or", "|", 0, [](int rank, int operand) { return rank | operand; }},
                               Rule{"mod", "%", 1, [](int rank, int operand) { return rank % operand; }},
                               Rule{"div", "/", 1, [](int rank, int operand) { return rank / operand; }}};

/// Decimal, 0x or 0b; -1 if it is none of these.
int read_operand(std::string_view text) {
  int base = 10;
  if (text.starts_with("0x")) base = 16;
  if (text.starts_with("0b")) base = 2;
  if (base != 10) text.remove_prefix(2);
  int operand = -1;
  const char* first = text.data();
  const char* last = first + text.size();
  return std::from_chars(first, last, operand, base).ptr == last ? operand : -1;
}

}  // namespace

std::vector<int> split_colors(const std::string& rule, int ranks) {
  std::string text;
  for (const unsigned char c : rule) {
    if (std::isspace(c) == 0) text += static_cast<char>(std::tolower(c));
  }
  std::vector<int> colors(ranks);
  if (text.empty()) return colors;
  for (const Rule& known : kRules) {
    if (!text.starts_with(known.word) && !text.starts_with(known.symbol)) continue;
    const int operand =
        read_operand(std::string_view(text).substr(text.starts_with(known.word) ? known.word.size() : 1));
    if (operand < known.least_operand) break;
    for (int rank = 0; rank < ranks; ++rank) colors[rank] = known.color(rank, operand);
    return colors;
  }
  throw InputError(
      fmt::format("NCCL_TESTS_SPLIT: '{}' is not AND, OR, MOD or DIV and a number, such as 'MOD 8'", rule));
}

}  // namespace assay::sweep
