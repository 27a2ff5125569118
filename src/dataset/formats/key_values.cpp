#include "dataset/formats/key_values.hpp"

#include <algorithm>

namespace assay::dataset {
namespace {

constexpr std::string_view kBlanks = " \t";

bool is_control(char c) { return static_cast<unsigned char>(c) < ' '; }

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  KeyValues scan() {
    for (skip_blanks(); !rest_.empty(); skip_blanks()) {
      std::string key = take_key();
      skip_blanks();
      if (!key.empty() && rest_.starts_with('=')) {
        rest_.remove_prefix(1);
        found_.pairs.push_back({std::move(key), take_value()});
      } else if (key != "|") {
        found_.free_text += (found_.free_text.empty() ? "" : " ") + key;
      }
    }
    return std::move(found_);
  }

 private:
  std::string_view take(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool skip_blanks() { return !take(rest_.find_first_not_of(kBlanks)).empty(); }

  std::string take_key() {
    if (rest_.starts_with('"')) return take_quoted();
    return std::string(take(rest_.find_first_of(" \t=", 1)));
  }

  std::string take_value() {
    const bool spaced = skip_blanks();
    if (rest_.starts_with('"') || rest_.starts_with('\'')) return take_quoted();
    const std::string_view word = rest_.substr(0, rest_.find_first_of(kBlanks));
    if (spaced && word.find('=') != std::string_view::npos) return "";  // "a= b=1"
    return std::string(take(rest_.starts_with('[') || rest_.starts_with('{') ? bracketed_length() : word.size()));
  }

  std::string take_quoted() {
    const char quote = take(1)[0];
    std::string text;
    while (!rest_.empty()) {
      const char c = take(1)[0];
      if (c == quote) return text;
      const bool escape = c == '\\' && (rest_.starts_with(quote) || rest_.starts_with('\\'));
      text += escape ? take(1)[0] : c;
    }
    found_.unclosed = true;
    return text;
  }

  /// Up to the first blank outside brackets, which serves "[1, 2]" as well as the SMILES "[Na+].[Cl-]".
  std::size_t bracketed_length() {
    int depth = 0;
    for (std::size_t i = 0; i < rest_.size(); ++i) {
      if (rest_[i] == '[' || rest_[i] == '{') ++depth;
      if (rest_[i] == ']' || rest_[i] == '}') --depth;
      if (depth <= 0 && kBlanks.find(rest_[i]) != std::string_view::npos) return i;
    }
    if (depth > 0) found_.unclosed = true;
    return rest_.size();
  }

  std::string_view rest_;
  KeyValues found_;
};

void append_word(std::string& text, std::string_view word) {
  const auto is_plain = [](char c) {
    return c > ' ' && c < '\x7F' && std::string_view("\"'\\=[]{}|").find(c) == std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) {
    text += word;
    return;
  }
  text += '"';
  for (const char c : word) {
    if (c == '"' || c == '\\') text += '\\';
    text += is_control(c) ? ' ' : c;
  }
  text += '"';
}

}  // namespace

KeyValues parse_key_values(std::string_view text) { return Scanner(text).scan(); }

void append_key_value(std::string& text, std::string_view key, std::string_view value) {
  if (!text.empty()) text += ' ';
  append_word(text, key);
  text += '=';
  append_word(text, value);
}

}  // namespace assay::dataset
