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

/// Finds a column between the element and the coordinates of plain XYZ: Gaussian's freeze flags, indices, or GAMESS's
/// nuclear charges. Further columns may also follow the coordinates, so only the way they are written can tell.
class InsertedColumn {
 public:
  void add(const Words& words, int z) {
    const auto last = words.size() > 4 ? parse_real(words[4]) : std::nullopt;
    if (!last) return;
    const auto has_point = [](std::string_view word) { return word.find('.') != std::string_view::npos; };
    const auto second = parse_integer(words[1]);
    found_ = true;
    integers_ = integers_ && second && !has_point(words[1]);
    zeros_ = zeros_ && second == 0;
    nuclear_ = nuclear_ && second == z;
    reals_follow_ = reals_follow_ && words.size() == 5 && std::all_of(words.begin() + 2, words.end(), has_point);
    five_columns_ = five_columns_ && words.size() == 5;
    vector_follows_ = vector_follows_ && words.size() == 7 && parse_real(words[5]) && parse_real(words[6]);
    last_sum_ += *last;
  }

  [[nodiscard]] std::optional<std::string_view> what_it_resembles() const {
    if (found_ && nuclear_) return "the nuclear charge, as in GAMESS";
    // A molecule typed in the plane x = 0, with forces, partial charges or flags at the end.
    if (zeros_ && vector_follows_) return std::nullopt;
    const bool planar = zeros_ && five_columns_ && !reals_follow_ && std::abs(last_sum_ - std::round(last_sum_)) < 1e-3;
    if (found_ && integers_ && !planar) return "freeze flags or indices";
    return std::nullopt;
  }

 private:
  bool found_ = false;
  bool integers_ = true;
  bool zeros_ = true;
  bool nuclear_ = true;
  bool reals_follow_ = true;
  bool five_columns_ = true;
  bool vector_follows_ = true;
  double last_sum_ = 0;
};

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
    warn_of_cell(comment, entry);
    reading_->emit(entry, comment.metadata);
  }

  void read_atoms(std::int64_t atoms, const XyzComment& comment, Entry& entry) {
    constexpr std::size_t kMd17Columns = 7;
    XyzColumns columns = comment.columns;
    const bool extended = comment.dialect == Dialect::kExtended;
    InsertedColumn inserted;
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
      entry.numbers.push_back(atom_at(columns));
      if (comment.dialect == Dialect::kPlain && !columns.force) inserted.add(words_, entry.numbers.back());
      entry.positions_angstrom.push_back(vector_at(columns.position, 1, true));
      if (columns.force)
        entry.reference_forces.push_back(
            vector_at(*columns.force, (extended ? kEvAngstrom : kKcalAngstrom).force, false));
      for (auto& [column, array] : columns.others) read_values(column, array);
    }
    for (auto& [column, array] : columns.others) entry.atom_arrays.push_back(std::move(array));
    if (const auto what = inserted.what_it_resembles()) {
      lines_.fail(
          fmt::format("the second column looks like {}; XYZ has x there, so remove the column, or name all "
                      "columns in the comment, as in Properties=species:S:1:flag:I:1:pos:R:3",
                      *what));
    }
  }

  [[nodiscard]] int atom_at(const XyzColumns& columns) const {
    std::string_view word = words_[columns.element];
    const bool dummy = word == "X" && columns.ghost;
    if (dummy) word = words_[columns.ghost.value_or(0)];
    const auto number = chem::parse_atom(word);
    if (!number) {
      const std::string letters = lower_case(word.substr(0, word.find_first_of("0123456789")));
      const bool placeholder = letters == "bq" || letters == "gh" || letters == "ghost" || letters == "x";
      lines_.fail(fmt::format("{} is not an element{}", excerpt(word),
                              placeholder ? "; remove a dummy atom, and give a ghost its element, as in O-Bq" : ""));
    }
    if (columns.position == 1 && parse_integer(word) && !parse_real(words_[1]) && chem::parse_atom(words_[1]))
      lines_.fail("the first column looks like indices; XYZ has the element there, so remove the column");
    const bool ghost = dummy || (columns.ghost && parse_logical(words_[*columns.ghost]) == 1);
    return ghost ? chem::ghost_of(chem::element_of(*number)) : *number;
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
      if (words_.size() > 1 && words_[1] == ":") {  // ORCA's mark of a ghost may stand apart.
        ghost_word_ = std::string(words_[0]) + ':';
        words_.erase(words_.begin());
        words_[0] = ghost_word_;
      }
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

  void warn_of_cell(const XyzComment& comment, const Entry& entry) {
    if (!comment.cell || !is_truly_periodic(*comment.cell, entry.positions_angstrom)) return;
    reading_->warn_once(
        "cell", fmt::format("{}, line {}: the atoms fill a periodic cell, but are treated as an isolated molecule",
                            reading_->path(), first_line_ + 1));
  }

  LineReader lines_;
  Reading* reading_;
  std::string_view line_;
  Words words_;
  std::string ghost_word_;
  std::int64_t first_line_ = 0;  ///< Of the current frame.
};

}  // namespace

void read_xyz(std::istream& stream, Reading& reading) { XyzReader(stream, reading).read(); }

}  // namespace assay::dataset
