// MDL molfiles (V2000 and V3000), and SDF: molfiles with data fields, each ended by $$$$. BIOVIA, CTfile Formats.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "dataset/formats/text/connection_table.hpp"
#include "dataset/formats/text/lines.hpp"
#include "dataset/formats/text/readers.hpp"
#include "dataset/limits.hpp"

namespace assay::dataset::text {
namespace {

constexpr std::size_t kMolHeaderLines = 3;

/// Numbers in three columns each, which run together from 100 on.
Fields three_column_fields(std::string_view line) {
  Fields fields = fields_of(line);
  if (fields.empty() || fields[0].size() <= 3) return fields;
  return {columns_of(line, 1, 3), columns_of(line, 4, 6), columns_of(line, 7, 9)};
}

bool is_counts_line(std::string_view line) {
  const std::string lower = lower_case(trimmed(line));
  return (lower.ends_with("v2000") || lower.ends_with("v3000")) && lower.size() > 5 &&
         lower.find_first_not_of("0123456789 \t") == lower.size() - 5;
}

bool is_property(const Fields& fields, std::string_view tag) {
  return fields.size() >= 2 && lower_case(fields[0]) == "m" && lower_case(fields[1]) == tag;
}

class Molfile {
 public:
  Molfile(Lines& lines, MoleculeRecord& record) : lines_(&lines), record_(&record) {}

  /// From the counts line to M  END.
  std::vector<MolAtom> read(const std::string& counts) {
    if (lower_case(trimmed(counts)).ends_with("v3000")) {
      read_v3000();
    } else {
      read_v2000(three_column_fields(counts));
    }
    return std::move(atoms_);
  }

 private:
  void add_atom(std::string_view symbol, const chem::Vector3& position) {
    record_->add_atom(lines_->element(symbol), position);
    atoms_.emplace_back();
  }

  MolAtom& atom(std::string_view number) {
    const auto index = index_of_.find(lines_->integer(number, "the number of an atom"));
    if (index == index_of_.end()) lines_->fail(fmt::format("there is no atom {}", excerpt(number)));
    return atoms_[index->second];
  }

  /// Types 1 to 3 are orders, and 4 is aromatic. The others are queries, and dative and hydrogen bonds.
  void add_bond(std::string_view first, std::string_view second, std::string_view type) {
    const int code = lines_->integer(type, "the type of a bond");
    const double order = code >= 1 && code <= 3 ? code : code == 4 ? 1.5 : kMissing;
    atom(first).bond_orders += order;
    atom(second).bond_orders += order;
  }

  [[nodiscard]] int code(std::string_view word, std::string_view what, int least, int most) const {
    const int value = lines_->integer(word, what);
    if (value < least || value > most) lines_->fail(fmt::format("{} must be from {} to {}", what, least, most));
    return value;
  }

  void set_property(MolAtom& target, const std::string& key, std::string_view value) const {
    if (key == "chg") target.charge = code(value, "a formal charge", -15, 15);
    if (key == "rad") target.radical = static_cast<MolAtom::Radical>(code(value, "the code of a radical", 0, 3));
    if (key != "val") return;
    const int valence = code(value, "a valence", -1, 15);  // 0 is the default; -1 in V3000 and 15 in V2000 are zero.
    if (valence != 0) target.valence = valence == 15 ? 0 : valence;
  }

  void read_v2000_atom(std::string_view line) {
    constexpr std::size_t kCoordinateColumns = 30;
    constexpr std::size_t kChargeField = 5;
    constexpr std::size_t kValenceField = 9;
    Fields fields = fields_of(line);
    if (has_points_in(line, {6, 16, 26}) && line.size() > kCoordinateColumns && line[kCoordinateColumns] == ' ') {
      fields = fields_of(line.substr(kCoordinateColumns));
      fields.insert(fields.begin(), {columns_of(line, 1, 10), columns_of(line, 11, 20), columns_of(line, 21, 30)});
    }
    lines_->require_fields(fields, 4, "an atom's coordinates and element");
    const chem::Vector3 position = lines_->position(fields, 0);
    if (parse_real(fields[3])) lines_->fail(fmt::format("expected an element, found {}", excerpt(fields[3])));
    index_of_.emplace(atoms_.size() + 1, atoms_.size());
    add_atom(fields[3], position);
    const int charge = fields.size() > kChargeField ? code(fields[kChargeField], "the code of a charge", 0, 7) : 0;
    if (charge == 4) atoms_.back().radical = MolAtom::Radical::kDoublet;
    if (charge != 0) atoms_.back().charge = 4 - charge;
    if (fields.size() > kValenceField) set_property(atoms_.back(), "val", fields[kValenceField]);
  }

  void require_no_atom(const Fields& fields) const {
    if (fields.size() > 3 && fields[0].find('.') != std::string_view::npos)
      lines_->fail("there are more atoms than the counts line says");
  }

  void read_v2000(const Fields& counts) {
    lines_->require_fields(counts, 2, "the numbers of atoms and bonds, after a title and two more lines");
    const int atoms = lines_->atom_count(counts[0]);
    const int bonds = lines_->integer(counts[1], "the number of bonds");
    for (int i = 0; i < atoms; ++i) read_v2000_atom(lines_->require("the last atom"));
    for (int i = 0; i < bonds; ++i) {
      const std::string_view line = lines_->require("the last bond");
      require_no_atom(fields_of(line));
      const Fields fields = three_column_fields(line);
      lines_->require_fields(fields, 3, "a bond");
      add_bond(fields[0], fields[1], fields[2]);
    }
    read_v2000_properties();
  }

  void read_v2000_properties() {
    bool superseded = false;
    for (Fields fields; !is_property(fields = fields_of(lines_->require("M  END")), "end");) {
      if (fields.empty()) continue;
      if (fields[0] == "$$$$") lines_->fail("the molecule has no M  END");
      require_no_atom(fields);
      if (fields[0] == "A" || fields[0] == "G") lines_->require("the text of an alias");
      if (!is_property(fields, "chg") && !is_property(fields, "rad")) continue;
      // The first such line voids the charges and radicals of the atom block.
      if (!std::exchange(superseded, true)) {
        for (MolAtom& each : atoms_) each = {.valence = each.valence, .bond_orders = each.bond_orders};
      }
      if (fields.size() % 2 == 0 || std::ssize(fields) / 2 - 1 != lines_->integer(fields[2], "a count"))
        lines_->fail("expected a count, and then as many pairs of an atom and a value");
      for (std::size_t i = 3; i < fields.size(); i += 2)
        set_property(atom(fields[i]), lower_case(fields[1]), fields[i + 1]);
    }
  }

  /// What follows "M  V30", joined with its continuation lines; nothing at M  END.
  std::optional<std::string> next_v3000() {
    std::string joined;
    for (;;) {
      const std::string_view line = trimmed(lines_->require("M  END"));
      const Fields fields = fields_of(line);
      if (is_property(fields, "end")) return std::nullopt;
      if (line == "$$$$") lines_->fail("the molecule has no M  END");
      if (!is_property(fields, "v30") || fields.size() == 2) continue;
      joined.append(fields[1].end() + 1, line.end());
      if (!joined.ends_with('-')) return joined;
      joined.pop_back();
      if (std::ssize(joined) > kLongestTextBytes) lines_->fail("the continued line is longer than the limit of 1 MiB");
    }
  }

  void read_v3000_atom(const Fields& fields) {
    const chem::Vector3 position = lines_->position(fields, 2);
    index_of_.emplace(lines_->integer(fields[0], "the number of an atom"), atoms_.size());
    add_atom(fields[1], position);
    for (const std::string_view field : std::span(fields).subspan(5)) {
      if (field.find('=') == 3) set_property(atoms_.back(), lower_case(field.substr(0, 3)), field.substr(4));
    }
  }

  void read_v3000() {
    std::string block;
    int atoms = 0;
    while (const auto line = next_v3000()) {
      const Fields fields = fields_of(*line);
      if (fields.size() < 2) continue;
      const std::string word = lower_case(fields[0]);
      if (word == "begin" || word == "end") {
        block = word == "begin" ? lower_case(fields[1]) : "";
      } else if (word == "counts") {
        if (atoms > 0) lines_->fail("a second connection table, as of an R-group or a template, is not supported");
        atoms = lines_->atom_count(fields[1]);
      } else if (block == "atom") {
        read_v3000_atom(fields);
      } else if (block == "bond") {
        lines_->require_fields(fields, 4, "a bond");
        add_bond(fields[2], fields[3], fields[1]);
      }
    }
    if (atoms != std::ssize(atoms_))
      lines_->fail(fmt::format("the molecule has {} atoms, but COUNTS says {}", atoms_.size(), atoms));
  }

  Lines* lines_;
  MoleculeRecord* record_;
  std::vector<MolAtom> atoms_;
  std::map<int, std::size_t> index_of_;  ///< By the file's number for the atom.
};

/// Each is a line "> <name>", lines of text and an empty line.
void read_data_fields(Lines& lines, MoleculeRecord& record) {
  std::optional<std::string> key;
  std::string value;
  for (bool ended = false; !ended;) {
    const std::string_view line = trimmed(lines.next().value_or("$$$$"));
    ended = line == "$$$$";
    const std::size_t open = line.find('<');
    const bool header = line.starts_with('>') && (!key || (open != std::string_view::npos && line.rfind('>') > open));
    if (key && (ended || header || line.empty())) {
      record.add_key(*key, std::exchange(value, {}));
      key.reset();
    }
    if (header) {
      key =
          open == std::string_view::npos ? trimmed(line.substr(1)) : line.substr(open + 1, line.rfind('>') - open - 1);
    } else if (is_counts_line(line)) {
      lines.fail("another molecule begins, but the last one has no $$$$");
    } else if (key && value.size() <= kMostKeyBytes) {
      value.append(value.empty() ? "" : " ").append(line);
    }
  }
}

/// The three lines of the header, which may be empty, and the counts line. Nothing at the end of the file.
std::deque<std::string> read_mol_header(Lines& lines) {
  std::deque<std::string> header;
  while (const auto line = lines.next()) {
    header.emplace_back(*line);
    if (is_counts_line(*line)) {
      while (header.size() <= kMolHeaderLines) header.emplace_front();  // An editor has dropped an empty line.
    }
    if (header.size() <= kMolHeaderLines) continue;
    const Fields counts = three_column_fields(*line);
    if (!trimmed(header[0]).empty() || (counts.size() > 1 && parse_integer(counts[0]) && parse_integer(counts[1])))
      return header;
    header.pop_front();
  }
  if (!std::ranges::all_of(header, [](const std::string& line) { return trimmed(line).empty(); }))
    lines.fail("the file ends before the counts line of a molecule");
  return {};
}

}  // namespace

bool begins_as_sdf(const FileHead& head) {
  return std::ranges::any_of(head.lines,
                             [](const std::string& line) { return is_counts_line(line) || line == "m  end"; });
}

void read_sdf(std::istream& stream, Reading& reading) {
  Lines lines(stream, reading);
  while (!lines.full()) {
    const std::deque<std::string> header = read_mol_header(lines);
    if (header.empty()) return;
    MoleculeRecord record = lines.begin_record(std::min<std::int64_t>(kMolHeaderLines, lines.line_number() - 1));
    record.entry.name = trimmed(header[0]);
    if (!trimmed(header[2]).empty()) record.add_key("comment", std::string(trimmed(header[2])));
    const std::vector<MolAtom> atoms = Molfile(lines, record).read(header[3]);
    const auto& positions = record.entry.positions_angstrom;
    if (columns_of(header[1], 21, 22) == "2D" && positions.size() > 1 &&
        std::ranges::all_of(positions, [](const chem::Vector3& position) { return position[2] == 0; })) {
      record.warn("drawing", "the molecule is marked as 2D, so it may be a drawing and not a geometry");
    }
    read_data_fields(lines, record);
    apply_connection_table(atoms, record);
    record.emit();
  }
}

}  // namespace assay::dataset::text
