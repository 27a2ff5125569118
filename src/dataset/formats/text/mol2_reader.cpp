// Tripos MOL2: sections that begin with @<TRIPOS>, of which MOLECULE begins a molecule.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "chem/elements.hpp"
#include "dataset/formats/text/lines.hpp"
#include "dataset/formats/text/readers.hpp"

namespace assay::dataset::text {
namespace {

constexpr std::string_view kTriposMark = "@<tripos>";

class Mol2Molecule {
 public:
  /// Follows the line @<TRIPOS>MOLECULE.
  explicit Mol2Molecule(Lines& lines) : lines_(&lines), record_(lines.begin_record()) {
    const std::string_view name = trimmed(lines.require("the molecule's name"));
    if (name.find_first_not_of('*') != std::string_view::npos) record_.entry.name = name;
    const Fields counts = fields_of(lines.require("the number of atoms"));
    lines.require_fields(counts, 1, "the number of atoms");
    atoms_left_ = lines.atom_count(counts[0]);
  }

  void take(const std::string& section, const Fields& fields) {
    if (section == "atom") read_atom(fields);
    if (section == "molecule" && lower_case(fields[0]) == "no_charges") has_charges_ = false;
    if (section == "unity_atom_attr" && fields.size() == 2 && lower_case(fields[0]) == "charge")
      formal_charge_ = formal_charge_.value_or(0) + lines_->integer(fields[1], "a formal charge");
    if (section == "crysin")
      record_.warn("cell", "the atoms lie in a crystal, but are treated as an isolated molecule");
  }

  void emit() {
    if (atoms_left_ > 0) record_.fail(fmt::format("{} of the atoms that it announces are missing", atoms_left_));
    set_charge();
    warn_if_without_hydrogen(record_);
    record_.emit();
  }

 private:
  /// A Tripos type is an element, or one followed by a dot. antechamber writes GAFF's types, in which "ca" is carbon.
  [[nodiscard]] int element_of_type(std::string_view type) const {
    if (type.find('.') != std::string_view::npos) return lines_->element(type.substr(0, type.find('.')));
    const auto [organic, other] = element_in_name(type);
    if (organic && other && type != lower_case(type)) {
      lines_->fail(fmt::format("the atom type {} may be {} or a force field's {}; write Tripos types", excerpt(type),
                               chem::symbol(*other), chem::symbol(*organic)));
    }
    if (lower_case(type) == "hal" || lower_case(type) == "het" || lower_case(type) == "hev" || !(organic || other))
      lines_->fail(fmt::format("the atom type {} names no element", excerpt(type)));
    return organic.value_or(other.value_or(0));
  }

  void read_atom(const Fields& fields) {
    lines_->require_fields(fields, 6, "an atom's number, name, coordinates and type");
    if (atoms_left_-- == 0) lines_->fail("there are more atoms than the molecule announces");
    const chem::Vector3 position = lines_->position(fields, 2);
    const double charge = fields.size() > 8 ? lines_->real(fields[8]) : kMissing;
    charge_sum_ += charge;
    has_partial_charge_ = has_partial_charge_ || std::abs(charge) > 0;
    if (lower_case(fields[5]) == "lp") return;  // A lone pair.
    record_.add_atom(element_of_type(fields[5]), position);
    has_ionic_type_ = has_ionic_type_ || fields[5] == "N.4" || fields[5] == "O.co2" || fields[5] == "C.cat";
    record_.atom_array("atom_names", AtomArray::Type::kText).texts.emplace_back(fields[1]);
    record_.atom_array("atom_types", AtomArray::Type::kText).texts.emplace_back(fields[5]);
    record_.atom_array("residue_names", AtomArray::Type::kText).texts.emplace_back(fields.size() > 7 ? fields[7] : "");
    record_.atom_array("partial_charges", AtomArray::Type::kReal).numbers.push_back(charge);
  }

  void set_charge() {
    constexpr double kRounding = 0.1;
    if (formal_charge_) {
      record_.metadata.charge = record_.whole_number("the charge", *formal_charge_);
    } else if (!has_charges_ || !has_partial_charge_) {
      if (has_ionic_type_) record_.warn("mol2 ions", "the atom types include those of ions, but no charge is given");
    } else if (std::abs(charge_sum_ - std::round(charge_sum_)) <= kRounding) {
      record_.metadata.charge = record_.whole_number("the charge", std::round(charge_sum_));
    } else {
      record_.warn("mol2 sum",
                   fmt::format("the partial charges add up to {:.2f}, so they give no charge", charge_sum_));
    }
  }

  Lines* lines_;
  MoleculeRecord record_;
  int atoms_left_ = 0;
  std::optional<double> formal_charge_;
  double charge_sum_ = 0;
  bool has_charges_ = true;
  bool has_partial_charge_ = false;
  bool has_ionic_type_ = false;
};

}  // namespace

bool begins_as_mol2(const FileHead& head) { return std::ranges::count(head.lines, "@<tripos>molecule") > 0; }

void read_mol2(std::istream& stream, Reading& reading) {
  Lines lines(stream, reading);
  std::optional<Mol2Molecule> molecule;
  std::string section;
  while (const auto line = lines.next()) {
    const Fields fields = fields_of(*line);
    if (fields.empty() || fields[0].starts_with('#')) continue;
    if (const std::string word = lower_case(fields[0]); word.starts_with(kTriposMark)) {
      section = word.substr(kTriposMark.size());
      if (section != "molecule" && !molecule) lines.fail("expected @<TRIPOS>MOLECULE");
      if (section != "molecule") continue;
      if (molecule) molecule->emit();
      if (lines.full()) return;
      molecule.emplace(lines);
    } else if (molecule) {
      molecule->take(section, fields);
    }
  }
  if (molecule) molecule->emit();
}

}  // namespace assay::dataset::text
