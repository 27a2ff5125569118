// The ATOM and HETATM records of a PDB file, by the columns of wwPDB's format 3.3. Each MODEL is a molecule.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/text.hpp"
#include "chem/elements.hpp"
#include "dataset/formats/text/lines.hpp"
#include "dataset/formats/text/readers.hpp"

namespace assay::dataset::text {
namespace {

bool is_pdb_atom(const std::string& lower_line) {
  return lower_line.starts_with("atom ") || lower_line.starts_with("atom\t") || lower_line.starts_with("hetatm");
}

bool has_pdb_coordinates(std::string_view line) { return line.size() >= 54 && has_points_in(line, {35, 43, 51}); }

/// Nothing for the cube of 1 angstrom that stands for no cell.
std::optional<Cell> cell_of_cryst1(std::string_view line) {
  const auto number = [&](std::size_t first, std::size_t last) {
    return parse_real(columns_of(line, first, last)).value_or(0);
  };
  const auto cosine = [&](std::size_t first) { return std::cos(number(first, first + 6) * std::numbers::pi / 180); };
  const double a = number(7, 15);
  const double b = number(16, 24);
  const double c = number(25, 33);
  const double sin_gamma = std::sqrt(1 - (cosine(48) * cosine(48)));
  const double y = (cosine(34) - (cosine(41) * cosine(48))) / sin_gamma;
  const double z = std::sqrt(1 - (cosine(41) * cosine(41)) - (y * y));
  if (!(a > 1 && b > 1 && c > 1 && z > 0)) return std::nullopt;
  return Cell{.vectors = {{{a, 0, 0}, {b * cosine(48), b * sin_gamma, 0}, {c * cosine(41), c * y, c * z}}}};
}

class PdbReader {
 public:
  PdbReader(std::istream& stream, Reading& reading) : lines_(stream, reading) {}

  void read() {
    while (!lines_.full()) {
      const auto line = lines_.next();
      if (!line) break;
      take(*line);
    }
    if (in_model_) lines_.fail("the file ends before ENDMDL");
    emit();
  }

 private:
  void take(std::string_view line) {
    const std::string lower = lower_case(trimmed(line));
    const std::string_view tag = std::string_view(lower).substr(0, lower.find_first_of(" \t"));
    if (is_pdb_atom(lower)) read_atom(line);
    if (tag == "cryst1") cell_ = cell_of_cryst1(line);
    if (tag == "model" || tag == "endmdl" || tag == "end") {
      emit();
      in_model_ = tag == "model";
    }
    if (tag == "end") name_.clear();
    // A first line has no number in columns 9 and 10. In an entry of the wwPDB, COMPND is a list of fields.
    if ((tag == "title" || (tag == "compnd" && lower.find("mol_id:") == std::string::npos)) &&
        columns_of(line, 7, 10).empty())
      name_ = columns_of(line, 11, line.size());
  }

  /// Without columns 77 and 78, the name tells: a symbol of one letter stands in its second column.
  [[nodiscard]] int element_of_atom(std::string_view line) const {
    const std::string_view symbol = columns_of(line, 77, 78);
    if (!symbol.empty() && !parse_real(symbol)) return lines_.element(symbol);
    const std::string_view name = columns_of(line, 13, 16);
    const auto [organic, other] = element_in_name(name);
    if (!organic && !other)
      lines_.fail(fmt::format("columns 77 and 78 give no element, nor does the name {}", excerpt(name)));
    if (!organic || !other) return organic.value_or(other.value_or(0));
    if (element_in_name(columns_of(line, 18, 20)).other == other) return *other;  // An ion is its own residue.
    if (line[12] == ' ' || parse_real(columns_of(line, 13, 13)) || (name.size() == 4 && *organic == 1)) return *organic;
    lines_.fail(fmt::format("the atom {} may be {} or {}; give its element in columns 77 and 78", excerpt(name),
                            chem::symbol(*other), chem::symbol(*organic)));
  }

  /// "2+", which some programs write as "+2".
  void add_charge(std::string_view text, MoleculeRecord& record) const {
    constexpr std::string_view kSigns = "+-";
    if (text.empty() || text == "0") return;
    if (text.find_first_of(kSigns) == std::string_view::npos) {
      if (parse_integer(text)) return;  // Before 1996, these columns held the line's number.
      lines_.fail(fmt::format("expected a charge such as 1- in columns 79 and 80, found {}", excerpt(text)));
    }
    const bool sign_first = text.find_first_of(kSigns) == 0;
    const int size = text.size() == 1 ? 1 : lines_.integer(text.substr(sign_first ? 1 : 0, 1), "a charge");
    record.metadata.charge = record.metadata.charge.value_or(0) + (text[sign_first ? 0 : 1] == '-' ? -size : size);
  }

  /// Of a residue's alternate locations, the first is read.
  bool is_other_location(std::string_view line, const MoleculeRecord& record) {
    const char location = line[16];
    if (location == ' ') return false;
    if (const std::string_view residue = line.substr(21, 6); residue != residue_) {
      residue_ = residue;
      location_ = location;
    }
    if (location != location_) record.warn("altloc", "only the first of a residue's alternate locations is read");
    return location != location_;
  }

  void read_atom(std::string_view line) {
    if (!has_pdb_coordinates(line))
      lines_.fail("expected coordinates in columns 31 to 54, with their decimal points in columns 35, 43 and 51");
    MoleculeRecord& record = record_ ? *record_ : record_.emplace(lines_.begin_record());
    if (is_other_location(line, record)) return;
    record.add_atom(element_of_atom(line),
                    lines_.position({columns_of(line, 31, 38), columns_of(line, 39, 46), columns_of(line, 47, 54)}, 0));
    add_charge(columns_of(line, 79, 80), record);
    const auto keep_text = [&](const char* name, std::size_t first, std::size_t last) {
      record.atom_array(name, AtomArray::Type::kText).texts.emplace_back(columns_of(line, first, last));
    };
    const auto keep_number = [&](const char* name, std::size_t first, std::size_t last) {
      record.atom_array(name, AtomArray::Type::kReal)
          .numbers.push_back(parse_real(columns_of(line, first, last)).value_or(kMissing));
    };
    keep_text("atom_names", 13, 16);
    keep_text("residue_names", 18, 21);
    keep_text("chains", 22, 22);
    keep_text("residue_numbers", 23, 27);
    keep_number("occupancies", 55, 60);
    keep_number("b_factors", 61, 66);
  }

  void emit() {
    if (!record_) return;
    record_->entry.name = name_;
    if (cell_) record_->warn_if_periodic(*cell_);
    warn_if_without_hydrogen(*record_);
    record_->emit();
    record_.reset();
    residue_.clear();
  }

  Lines lines_;
  std::optional<MoleculeRecord> record_;
  std::string name_;
  std::optional<Cell> cell_;
  bool in_model_ = false;
  std::string residue_;  ///< The last one with alternate locations: its chain and number.
  char location_ = ' ';
};

}  // namespace

bool begins_as_pdb(const FileHead& head) {
  if (!head.lines.empty() && head.lines[0].starts_with("header    ")) return true;  // Its remarks may fill the head.
  return std::ranges::any_of(head.lines,
                             [](const std::string& line) { return is_pdb_atom(line) && has_pdb_coordinates(line); });
}

void read_pdb(std::istream& stream, Reading& reading) { PdbReader(stream, reading).read(); }

}  // namespace assay::dataset::text
