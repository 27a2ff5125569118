// ORCA's input: keywords after !, and a geometry in "* xyz charge multiplicity ... *" or in a %coords block.
#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "base/text.hpp"
#include "dataset/formats/text/geometry_block.hpp"
#include "dataset/formats/text/readers.hpp"
#include "dataset/limits.hpp"

namespace assay::dataset::text {
namespace {

/// A comment ends with the line, or at a second #.
std::string without_orca_comments(std::string_view line) {
  std::string kept;
  bool in_comment = false;
  for (const char c : line) {
    in_comment = in_comment != (c == '#');
    kept += in_comment || c == '#' ? ' ' : c;
  }
  return std::string(trimmed(kept));
}

/// The kind of geometry that the line begins, such as "xyz" for "*xyz 0 1".
std::string geometry_kind(std::string_view line) {
  const Fields fields = fields_of(line.substr(line.empty() ? 0 : 1));
  if (fields.empty()) return "";
  std::string word = lower_case(fields[0]);
  const bool known =
      word.starts_with("xyz") || word.starts_with("int") || word.starts_with("gzmt") || word == "pdbfile";
  return (line[0] == '*' && known) || (line[0] == '%' && word == "coords") ? word : "";
}

class OrcaReader {
 public:
  OrcaReader(std::istream& stream, Reading& reading) : lines_(stream, reading), reading_(&reading) {}

  void read() {
    while (const auto raw = lines_.next()) {
      const std::string line = without_orca_comments(*raw);
      if (line.starts_with('!')) read_keywords(line.substr(1));
      if (const std::string kind = geometry_kind(line); !kind.empty())
        read_geometry(kind, fields_of(std::string_view(line).substr(1)));
      if (!lower_case(line).starts_with("$new_job")) continue;
      emit();
      if (lines_.full()) return;
    }
    emit();
  }

 private:
  void read_keywords(const std::string& line) {
    for (const std::string_view word : fields_of(line)) {
      if (lower_case(word) == "bohrs") bohr_ = true;
      if (lower_case(word) == "angs") bohr_ = false;
      if (keywords_.size() <= kMostKeyBytes) keywords_.append(keywords_.empty() ? "" : " ").append(word);
    }
  }

  void read_geometry(const std::string& kind, const Fields& header) {
    if (record_) lines_.fail("the job has a second geometry; jobs are separated by $new_job");
    MoleculeRecord& record = record_.emplace(lines_.begin_record());
    if (kind == "coords") {
      read_coords_block(header, record);
      return;
    }
    lines_.require_fields(header, 3, "the kind of coordinates, the charge and the multiplicity");
    record.metadata.charge = lines_.integer(header[1], "the charge");
    record.metadata.multiplicity = lines_.integer(header[2], "the multiplicity");
    if (kind == "xyzfile" && header.size() == 3) {
      record.warn("previous job", "a job that takes its geometry from the one before is passed over");
      record_.reset();
    } else if (kind == "xyzfile") {
      read_xyz_file(header[3], record);
    } else if (kind.ends_with("file")) {
      lines_.fail(fmt::format("{} is not supported; give that file itself, with --charge and --multiplicity", kind));
    } else {
      read_atoms(kind, "*", record);
    }
  }

  void read_coords_block(Fields fields, MoleculeRecord& record) {
    std::string kind = "xyz";
    std::string line;
    for (fields.erase(fields.begin()); fields.empty() || lower_case(fields[0]) != "coords";) {
      if (!fields.empty()) lines_.require_fields(fields, 2, "a setting of %coords, or its coords");
      for (std::size_t i = 0; i + 1 < fields.size(); i += 2) {
        const std::string key = lower_case(fields[i]);
        if (key == "ctyp") kind = lower_case(fields[i + 1]);
        if (key == "units") bohr_ = lower_case(fields[i + 1]) == "bohrs";
        if (key == "charge") record.metadata.charge = lines_.integer(fields[i + 1], "the charge");
        if (key == "mult") record.metadata.multiplicity = lines_.integer(fields[i + 1], "the multiplicity");
      }
      line = without_orca_comments(lines_.require("the coords of %coords"));
      std::ranges::replace_if(line, [](char c) { return c == '=' || c == ';'; }, ' ');
      fields = fields_of(line);
    }
    read_atoms(kind, "end", record);
    for (line.clear(); line.empty();) line = without_orca_comments(lines_.require("the end of %coords"));
    if (lower_case(line) != "end") lines_.fail("the settings of %coords must come before its coords");
  }

  void read_atoms(const std::string& kind, std::string_view end, MoleculeRecord& record) {
    GeometryBlock block(lines_);
    for (std::size_t row = 0;;) {
      std::string line = without_orca_comments(lines_.require(fmt::format("the {} that ends the coordinates", end)));
      if (lower_case(line) == end) break;
      const bool last = line.ends_with('*');
      std::ranges::replace_if(
          line, [](char c) { return c == '$' || c == '*' || c == ','; }, ' ');  // $ marks a fixed one.
      if (!trimmed(line).empty()) read_atom(kind, row++, fields_of(line), block);
      if (last) break;
    }
    block.add_to(record);
  }

  void read_atom(const std::string& kind, std::size_t row, Fields fields, GeometryBlock& block) const {
    std::string label(fields[0]);
    while (fields.size() > 1 && fields[1].find_first_of(":(>") == 0) {  // A ghost, a fragment or a bare core potential.
      label += fields[1];
      fields.erase(fields.begin() + 1);
    }
    if (lower_case(label) == "q" || label.find('>') != std::string::npos)
      lines_.fail("point charges and embedding potentials are not supported");
    if (label.find(':') != std::string::npos) label = label.substr(0, label.find_first_of(":(")) + ':';
    fields[0] = label;
    // The mass and the atom's own basis are passed over.
    const auto option = std::find_if(fields.begin() + 1, fields.end(), [](std::string_view word) {
      const std::string lower = lower_case(word);
      return lower == "m" || lower.starts_with("m=") || lower.starts_with("new") || lower.starts_with("add");
    });
    fields.erase(option, fields.end());
    if (kind.starts_with("int")) {
      lines_.require_fields(fields, 7, "an element, three atoms, a distance and two angles");
      fields = {fields[0], fields[1], fields[4], fields[2], fields[5], fields[3], fields[6]};
      fields.resize(1 + (2 * std::min<std::size_t>(row, 3)));
    }
    if (kind.starts_with("int") || kind == "gzmt") {
      block.add_internal(fields);
      return;
    }
    if (fields.size() > 4)
      lines_.fail(fmt::format("{} after an atom's coordinates is not supported", excerpt(fields[4])));
    block.add_cartesian(fields);
  }

  void read_xyz_file(std::string_view name, MoleculeRecord& record) {
    if (name.size() > 2 && name.starts_with('"')) name = name.substr(1, name.size() - 2);
    const Path path = Path(reading_->path()).parent_path() / name;
    if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored))
      lines_.fail(fmt::format("there is no file {} beside this one", excerpt(name)));
    if (is_same_file(path, reading_->options().replaced_file))
      lines_.fail(
          fmt::format("{} is both an input and the output; choose another name, or give --overwrite", excerpt(name)));
    Reading inner({}, [&](const Entry& entry) {
      if (!record.entry.numbers.empty()) lines_.fail(fmt::format("{} holds more than one geometry", excerpt(name)));
      record.entry.numbers = entry.numbers;
      record.entry.positions_angstrom = entry.positions_angstrom;
    });
    inner.begin_file(path);
    std::ifstream stream(path, std::ios::binary);
    read_xyz(stream, inner);
  }

  /// Keywords may follow the geometry. The unit holds for later jobs too.
  void emit() {
    if (record_) {
      if (bohr_) record_->metadata.angstrom_per_unit = chem::kAngstromPerBohr;
      if (!keywords_.empty()) record_->add_key("orca_keywords", keywords_);
      record_->emit();
    }
    record_.reset();
    keywords_.clear();
  }

  Lines lines_;
  Reading* reading_;
  std::optional<MoleculeRecord> record_;
  std::string keywords_;
  bool bohr_ = false;
};

}  // namespace

bool begins_as_orca(const FileHead& head) {
  // ORCA's output repeats the input, and notes may quote it.
  const auto first =
      std::ranges::find_if(head.lines, [](const std::string& line) { return !without_orca_comments(line).empty(); });
  return first != head.lines.end() && without_orca_comments(*first).find_first_of("!%*") == 0 &&
         std::ranges::any_of(head.lines, [](const std::string& line) {
           const std::string kind = geometry_kind(line);
           const Fields fields = fields_of(std::string_view(line).substr(kind.empty() ? 0 : 1));
           return kind == "coords" || (!kind.empty() && fields.size() > 1 && parse_real(fields[1]));
         });
}

void read_orca(std::istream& stream, Reading& reading) { OrcaReader(stream, reading).read(); }

}  // namespace assay::dataset::text
