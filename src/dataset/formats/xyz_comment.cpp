#include "dataset/formats/xyz_comment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <initializer_list>
#include <limits>

#include "base/text.hpp"
#include "dataset/formats/key_values.hpp"
#include "dataset/formats/state_keys.hpp"
#include "dataset/units.hpp"

namespace assay::dataset {
namespace {

using Words = std::vector<std::string_view>;

Words words_of(std::string_view text) {
  Words words;
  split_words(text, words);
  return words;
}

/// An array's brackets and commas, or the colons of Properties, become blanks.
std::string blanked(std::string text, std::string_view marks) {
  std::ranges::replace_if(text, [&](char c) { return marks.find(c) != std::string_view::npos; }, ' ');
  return text;
}

/// "gdb", the molecule's number and 15 properties: Ramakrishnan, Dral, Rupp, von Lilienfeld, Sci. Data 1, 140022
/// (2014).
bool parse_qm9(const Words& words, Entry& entry) {
  constexpr std::array<std::string_view, 15> kProperties = {"A",  "B",    "C",  "mu", "alpha", "homo", "lumo", "gap",
                                                            "r2", "zpve", "U0", "U",  "H",     "G",    "Cv"};
  constexpr std::size_t kZeroPointWord = 11;
  constexpr std::size_t kU0Word = 12;
  if (words.size() != kProperties.size() + 2 || lower_case(words[0]) != "gdb") return false;
  const auto number = [&](std::size_t word) { return parse_real(words[word]).value_or(kMissing); };
  entry.name = fmt::format("gdb_{}", words[1]);
  for (std::size_t i = 0; i < kProperties.size(); ++i)
    append_key_value(entry.extra, kProperties[i], fmt::to_string(number(i + 2)));
  entry.reference_energy = number(kU0Word) - number(kZeroPointWord);  // The electronic energy.
  return true;
}

std::string_view name_of_forces(const Words& fields) {
  for (const std::string_view name : {"forces", "force"}) {
    if (std::ranges::any_of(fields, [&](std::string_view field) { return lower_case(field) == name; })) return name;
  }
  return "ref_forces";
}

XyzColumns parse_properties(const std::string& value, const LineReader& lines) {
  constexpr std::int64_t kWidestColumn = 100'000;
  const std::string spaced = blanked(value, ":");
  const Words fields = words_of(spaced);
  const std::string_view force_name = name_of_forces(fields);
  XyzColumns columns;
  columns.count = 0;
  std::optional<std::size_t> element;
  std::optional<std::size_t> position;
  for (std::size_t i = 0; i < fields.size(); i += 3) {
    const std::int64_t width = i + 2 < fields.size() ? parse_integer(fields[i + 2]).value_or(0) : 0;
    if (width < 1 || width > kWidestColumn)
      lines.fail(fmt::format("Properties must be a list of name:type:count, not {}", excerpt(value)));
    const std::string name = lower_case(fields[i]);
    if ((name == "species" || name == "z" || name == "numbers") && width == 1) {
      element = element.value_or(columns.count);
    } else if ((name == "pos" || name == "positions") && width == 3) {
      if (position) lines.fail("Properties names the positions twice");
      position = columns.count;
    } else if (name == force_name && width == 3) {
      columns.force = columns.count;
    } else if ((name == "ghost" || name == "is_ghost") && width == 1) {
      columns.ghost = columns.count;
    } else {
      AtomArray& array = columns.others.emplace_back(columns.count, AtomArray()).second;
      array.name = fields[i];
      array.type = atom_array_type(std::string(fields[i + 1]));
      array.width = static_cast<int>(width);
    }
    columns.count += static_cast<std::size_t>(width);
  }
  if (!element || !position)
    lines.fail(fmt::format("Properties needs species:S:1 and pos:R:3, but is {}", excerpt(value)));
  columns.element = *element;
  columns.position = *position;
  return columns;
}

/// Hands out the keys that have a meaning, in any letter case; those left are the extra keys.
class Keys {
 public:
  Keys(std::vector<KeyValue> pairs, const LineReader& lines) : pairs_(std::move(pairs)), lines_(&lines) {
    for (const KeyValue& pair : pairs_) folded_.push_back(lower_case(pair.key));
  }

  [[nodiscard]] std::optional<std::string> peek(std::string_view key) const {
    const auto at = std::ranges::find(folded_, key);
    return at == folded_.end() ? std::nullopt : std::optional(pairs_[at - folded_.begin()].value);
  }

  std::optional<std::string> take(std::string_view key) {
    auto value = peek(key);
    for (std::size_t i = 0; i < pairs_.size(); ++i) {
      if (folded_[i] != key) continue;
      if (pairs_[i].value != value) lines_->fail(fmt::format("the key {} has two different values", pairs_[i].key));
      folded_[i].clear();
    }
    return value;
  }

  /// The one whole number that the synonyms give.
  std::optional<int> take_integer(std::initializer_list<std::string_view> synonyms) {
    std::optional<int> found;
    for (const std::string_view key : synonyms) {
      const auto text = take(key);
      if (!text) continue;
      const auto value = parse_integer(trimmed(blanked(*text, ",;")));
      if (!value || std::abs(*value) > std::numeric_limits<int>::max()) {
        lines_->fail(fmt::format("{} must be a whole number, not {}", key, excerpt(*text)));
      }
      if (found && *found != *value)
        lines_->fail(fmt::format("{}={} contradicts another key, which gives {}", key, *value, *found));
      found = static_cast<int>(*value);
    }
    return found;
  }

  /// A value that is no number stays an extra key.
  std::optional<double> take_real(std::string_view key) {
    const auto value = parse_real(trimmed(peek(key).value_or("")));
    if (value) take(key);
    return value;
  }

  void append_rest(std::string& extra) const {
    for (std::size_t i = 0; i < pairs_.size(); ++i) {
      if (!folded_[i].empty()) append_key_value(extra, pairs_[i].key, pairs_[i].value);
    }
  }

 private:
  std::vector<KeyValue> pairs_;
  std::vector<std::string> folded_;  ///< Empty once taken.
  const LineReader* lines_;
};

std::optional<Cell> take_cell(Keys& keys, const LineReader& lines) {
  const std::string flags = blanked(lower_case(keys.take("pbc").value_or("t t t")), "[]{},");
  const auto lattice = keys.peek("lattice");
  if (!lattice) return std::nullopt;
  const std::string numbers = blanked(*lattice, "[]{},");
  const Words words = words_of(numbers);
  Cell cell;
  for (std::size_t i = 0; i < 9; ++i) {
    const auto value = words.size() == 9 ? parse_real(words[i]) : std::nullopt;
    if (!value || !std::isfinite(*value))
      lines.fail(fmt::format("Lattice must hold nine numbers, not {}", excerpt(*lattice)));
    cell.vectors[i / 3][i % 3] = *value;
  }
  const Words periodic = words_of(flags);
  for (std::size_t axis = 0; axis < 3 && !periodic.empty(); ++axis) {
    const std::string_view flag = periodic[std::min(axis, periodic.size() - 1)];
    cell.periodic[axis] = flag.starts_with('t') || flag == "1";
  }
  return cell;
}

/// The name at the start of `text`, if one of `signs` follows it.
std::string_view leading_key(std::string_view text, std::string_view signs) {
  text = text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
  const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const std::string_view name(text.begin(), std::ranges::find_if_not(text, in_name));
  const std::size_t next = text.find_first_not_of(" \t", name.size());
  const bool is_key = next != std::string_view::npos && signs.find(text[next]) != std::string_view::npos;
  return is_key ? name : "";
}

bool is_state_name(std::string_view name) {
  constexpr std::size_t kLongestName = 64;
  if (name.size() <= 2 || name.size() > kLongestName) return false;
  const StateKey key = state_key(name);
  return key != StateKey::kOther && key != StateKey::kSmiles;
}

/// Whether the mark at the start of `rest` ends the value of `key`. A colon or a bar also occurs within values, so it
/// counts only beside a charge or spin.
bool separates_pairs(std::string_view key, std::string_view rest) {
  const bool is_list_mark = rest[0] == ',' || rest[0] == ';';
  if (const std::string_view next = leading_key(rest.substr(1), "="); !next.empty())
    return is_list_mark || is_state_name(key) || is_state_name(next);
  return is_list_mark && is_state_name(leading_key(rest.substr(1), ":"));
}

/// Puts blanks for the marks between pairs, as in "name=oh,charge=-1;mult=1".
std::string with_blanks_between_pairs(std::string_view line) {
  std::string text(line);
  if (line.find(" assay_source=") != std::string_view::npos) return text;  // Our own files use blanks only.
  std::string_view key;
  std::size_t start = 0;  // Of the current word.
  char closer = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (closer != 0) {
      if (c == closer) closer = 0;
      i += c == '\\' && closer == '"' ? 1 : 0;
    } else if (c == '"' || (c == '\'' && i > 0 && line[i - 1] == '=')) {
      closer = c;
    } else if (c == '[' || c == '{') {
      closer = c == '[' ? ']' : '}';
    } else if (c == ' ' || c == '\t') {
      start = i + 1;
    } else if (c == '=' && start <= i) {
      key = line.substr(start, i - start);
      start = line.size();
    } else if (std::string_view(",;:|").find(c) != std::string_view::npos && separates_pairs(key, line.substr(i))) {
      text[i] = ' ';
      start = i + 1;
    }
  }
  return text;
}

void interpret_keys(KeyValues found, const LineReader& lines, XyzComment& comment, Entry& entry) {
  Keys keys(std::move(found.pairs), lines);
  if (const auto properties = keys.take("properties")) {
    comment.dialect = XyzComment::Dialect::kExtended;
    comment.columns = parse_properties(*properties, lines);
  }
  comment.cell = take_cell(keys, lines);
  const auto tmqm_code = keys.peek("csd_code");
  comment.metadata.charge =
      tmqm_code ? keys.take_integer({"charge", "q"}) : keys.take_integer({"charge", "total_charge"});
  comment.metadata.multiplicity =
      keys.take_integer({"multiplicity", "mult", "spin_multiplicity", "spin", "total_spin"});
  auto energy = keys.take_real("energy");
  if (!energy) energy = keys.take_real("ref_energy");
  entry.reference_energy = energy.value_or(kMissing) * kEvAngstrom.energy;
  entry.source = keys.take("assay_source").value_or(entry.source);
  entry.name = keys.take("name").value_or(tmqm_code.value_or(found.free_text));
  keys.append_rest(entry.extra);
  if (!found.free_text.empty() && entry.name != found.free_text)
    append_key_value(entry.extra, "comment", found.free_text);
  comment.metadata.comment = std::move(found.free_text);
}

}  // namespace

XyzComment parse_xyz_comment(std::string_view line, const LineReader& lines, Entry& entry) {
  XyzComment comment;
  if (parse_qm9(words_of(line), entry)) {
    comment.dialect = XyzComment::Dialect::kQm9;
    return comment;
  }
  KeyValues found = parse_key_values(with_blanks_between_pairs(line));
  if (found.pairs.empty()) {
    entry.name = trimmed(line);
    comment.bare_number = parse_real(entry.name);
    comment.metadata.comment = entry.name;
    comment.metadata.comment_stands_alone = true;
    return comment;
  }
  if (found.unclosed) lines.fail("a quote or bracket among the key=value pairs is never closed");
  interpret_keys(std::move(found), lines, comment, entry);
  return comment;
}

}  // namespace assay::dataset
