// Plain, extended, QM9 and old MD17 XYZ: frames of an atom count, a comment, and a line for each atom.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "chem/elements.hpp"
#include "dataset/formats/key_values.hpp"
#include "dataset/formats/reading.hpp"
#include "dataset/formats/xyz_comment.hpp"
#include "dataset/limits.hpp"
#include "dataset/units.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset {
namespace {

using Dialect = XyzComment::Dialect;
using Words = std::vector<std::string_view>;

/// A symbol in any case, with or without a label ("Cl1", "C_a"), a hydrogen isotope, or an atomic number.
std::optional<int> parse_element(std::string_view word) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const std::string_view letters(word.begin(), std::ranges::find_if_not(word, is_letter));
  if (letters == "D" || letters == "T" || letters == "d" || letters == "t") return 1;
  if (!letters.empty()) return chem::atomic_number(letters);
  const std::int64_t z = parse_integer(word).value_or(0);
  return z >= 1 && z <= chem::kLastElement ? std::optional(static_cast<int>(z)) : std::nullopt;
}

std::optional<double> parse_logical(std::string_view word) {
  const std::string lower = lower_case(word);
  if (lower == "t" || lower == "true" || lower == "1") return 1;
  if (lower == "f" || lower == "false" || lower == "0") return 0;
  return std::nullopt;
}

/// Words may follow the count, as in "3 atoms", but not numbers: that would be an atom.
std::optional<std::int64_t> parse_count(const Words& words) {
  if (words.empty() || (words.size() > 1 && parse_real(words[1]))) return std::nullopt;
  return parse_integer(words[0]);
}

class XyzReader {
 public:
  XyzReader(std::istream& stream, Reading& reading) : lines_(stream, reading.path()), reading_(&reading) {}

  void read() {
    while (!reading_->full() && next_words()) {
      if (!words_.empty()) read_frame(atom_count());
    }
  }

 private:
  bool next_words() {
    const auto line = lines_.next();
    line_ = line.value_or("");
    split_words(line_, words_);
    return line.has_value();
  }

  [[nodiscard]] std::int64_t atom_count() const {
    const auto count = parse_count(words_);
    if (!count) {
      lines_.fail(fmt::format("expected the number of atoms, found {}; {}", excerpt(trimmed(line_)),
                              first_line_ == 0 ? "the file is in none of the formats that docs/formats.md lists"
                                               : fmt::format("is the count on line {} too low?", first_line_)));
    }
    if (*count < 1 || *count > kMostAtoms) {
      lines_.fail(fmt::format("the number of atoms must be from 1 to the limit of {}, not {}", kMostAtoms, *count));
    }
    return *count;
  }

  void read_frame(std::int64_t atoms) {
    first_line_ = lines_.line_number();
    Entry entry;
    entry.source = fmt::format("{}:{}", reading_->path(), first_line_);
    const XyzComment comment = parse_xyz_comment(lines_.next().value_or(""), lines_, entry);
    read_atoms(atoms, comment, entry);
    if (comment.dialect == Dialect::kQm9) read_qm9_trailer(entry);
    if (comment.bare_number && !entry.reference_forces.empty()) {
      entry.reference_energy = *comment.bare_number * kKcalAngstrom.energy;
      entry.name.clear();
    }
    warn_of_doubts(comment, entry);
    reading_->emit(entry, comment.metadata);
  }

  void read_atoms(std::int64_t atoms, const XyzComment& comment, Entry& entry) {
    constexpr std::size_t kMd17Columns = 7;
    XyzColumns columns = comment.columns;
    const bool extended = comment.dialect == Dialect::kExtended;
    bool second_column_is_z = comment.dialect == Dialect::kPlain;
    for (std::int64_t atom = 0; atom < atoms; ++atom) {
      next_atom_line(atom, atoms);
      if (atom == 0 && comment.bare_number && words_.size() == kMd17Columns) {
        columns.force = columns.position + 3;
        columns.count = kMd17Columns;
      }
      if (atom == 0 && comment.dialect == Dialect::kQm9 && words_.size() > columns.count) {
        columns.others.emplace_back(columns.count++, AtomArray()).second.name = "mulliken_charges";
      }
      if (words_.size() < columns.count || (extended && words_.size() > columns.count)) {
        lines_.fail(fmt::format("expected {} columns for atom {} of {}, found {} in {}", columns.count, atom + 1, atoms,
                                words_.size(), excerpt(trimmed(line_))));
      }
      const auto z = parse_element(words_[columns.element]);
      if (!z) lines_.fail(fmt::format("{} is not an element", excerpt(words_[columns.element])));
      entry.numbers.push_back(*z);
      entry.positions_angstrom.push_back(vector_at(columns.position, 1, true));
      if (columns.force)
        entry.reference_forces.push_back(
            vector_at(*columns.force, (extended ? kEvAngstrom : kKcalAngstrom).force, false));
      for (auto& [column, array] : columns.others) read_values(column, array);
      second_column_is_z = second_column_is_z && words_.size() == 5 && entry.positions_angstrom.back()[0] == *z;
    }
    for (auto& [column, array] : columns.others) entry.atom_arrays.push_back(std::move(array));
    if (second_column_is_z)
      lines_.fail("the second column looks like the nuclear charge, as in GAMESS; XYZ has x there, so remove it");
  }

  void read_values(std::size_t column, AtomArray& array) const {
    if (array.width > kWidestAtomArray) return;
    for (const std::string_view word : std::span(words_).subspan(column, array.width)) {
      if (array.type == AtomArray::Type::kText) {
        array.texts.emplace_back(word);
        continue;
      }
      const auto value = array.type == AtomArray::Type::kLogical ? parse_logical(word) : parse_real(word);
      if (!value) lines_.fail(fmt::format("{} is no value for the column {}", excerpt(word), excerpt(array.name)));
      array.numbers.push_back(*value);
    }
  }

  void next_atom_line(std::int64_t atom, std::int64_t atoms) {
    while (next_words()) {
      if (!words_.empty()) return;
    }
    lines_.fail(fmt::format(
        "the file ends after {} of the {} atoms announced on line {} (a comment line must follow the count)", atom,
        atoms, first_line_));
  }

  /// A label may be NaN, which marks it as missing; a position may not.
  [[nodiscard]] chem::Vector3 vector_at(std::size_t column, double scale, bool finite) const {
    chem::Vector3 vector = {};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::string_view word = words_[column + axis];
      const auto value = parse_real(word);
      if (!value || (finite && !std::isfinite(*value))) {
        lines_.fail(fmt::format(
            "{} is not a number{}", excerpt(word),
            word.find(',') == std::string_view::npos ? "" : "; write decimal points, and blanks between columns"));
      }
      vector[axis] = *value * scale;
    }
    return vector;
  }

  /// Frequencies, SMILES and InChI, unless they were cut away.
  void read_qm9_trailer(Entry& entry) {
    for (const std::string_view key : {"", "smiles", "inchi"}) {
      if (!next_words() || words_.empty()) return;
      if (parse_count(words_)) {
        lines_.put_back();
        return;
      }
      if (key.empty() && !parse_real(words_[0])) {
        lines_.fail(fmt::format("expected QM9's frequencies; is the count on line {} too low?", first_line_));
      }
      if (!key.empty()) append_key_value(entry.extra, key, words_[0]);
    }
  }

  void warn_of_doubts(const XyzComment& comment, const Entry& entry) {
    const auto warn = [&](const std::string& topic, std::string_view text) {
      reading_->warn_once(topic, fmt::format("{}, line {}: {}", reading_->path(), first_line_ + 1, text));
    };
    if (comment.cell && is_truly_periodic(*comment.cell, entry.positions_angstrom)) {
      warn("cell", "the atoms fill a periodic cell, but are treated as an isolated molecule");
    }
    if (comment.hints_at_charge && !reading_->options().charge) {
      warn("charge",
           "the comment may give a charge or spin, which is read only as charge=Q multiplicity=M; "
           "later ones are not listed");
    }
  }

  LineReader lines_;
  Reading* reading_;
  std::string_view line_;
  Words words_;
  std::int64_t first_line_ = 0;  ///< Of the current frame.
};

}  // namespace

void read_xyz(std::istream& stream, Reading& reading) { XyzReader(stream, reading).read(); }

bool looks_like_xyz(std::istream& stream) {
  LineReader lines(stream, "");
  Words words;
  try {
    while (const auto line = lines.next()) {
      split_words(*line, words);
      if (!words.empty()) break;
    }
  } catch (const InputError&) {
    return false;
  }
  return words.size() == 1 && parse_count(words);
}

}  // namespace assay::dataset
