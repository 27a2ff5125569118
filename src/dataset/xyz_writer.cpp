// Extended XYZ in ASE's units: eV, angstrom and the elementary charge.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>

#include "chem/elements.hpp"
#include "chem/text.hpp"
#include "dataset/key_values.hpp"
#include "dataset/text_writer.hpp"
#include "dataset/units.hpp"

namespace assay::dataset {
namespace {

using chem::Vector3;
using Vectors = std::vector<Vector3>;

/// With a decimal point or an exponent, so that no reader takes it for an integer.
std::string real_text(double value) {
  std::string text = fmt::to_string(value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

class Comment {
 public:
  void add(std::string_view key, std::string_view value) {
    used_.insert(chem::lower_case(key));
    append_key_value(text_, key, value);
  }

  void add_energy(std::string_view key, double hartree) {
    if (!std::isnan(hartree)) add(key, real_text(hartree * kEvPerHartree));
  }

  void reserve(std::initializer_list<const char*> keys) { used_.insert(keys.begin(), keys.end()); }

  /// The input's keys, renamed where they would be taken for ours.
  void add_extra(std::string_view extra) {
    for (auto& [key, value] : parse_key_values(extra).pairs) {
      while (used_.contains(chem::lower_case(key))) key.insert(0, "input_");
      append_key_value(text_, key, value);
    }
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::set<std::string> used_;
};

void add_results(const Entry& entry, const chem::MoleculeResult& result, Comment& comment) {
  comment.add_energy("energy", result.energy);
  comment.add_energy("homo", result.homo);
  comment.add_energy("lumo", result.lumo);
  const auto component = [&](int axis) { return real_text(result.dipole[axis] * chem::kAngstromPerBohr); };
  if (!std::isnan(result.dipole[0]))
    comment.add("dipole", fmt::format("{} {} {}", component(0), component(1), component(2)));
  comment.add_energy("reference_energy", entry.reference_energy);
  comment.reserve({"free_energy", "stress", "virial", "magmom"});
}

void append_vector(const Vector3& vector, double unit, std::string& text) {
  for (const double x : vector) fmt::format_to(std::back_inserter(text), " {:>15}", real_text(x / unit));
}

class XyzWriter final : public TextWriter {
 public:
  XyzWriter(const Path& path, bool with_results) : TextWriter(path, ""), with_results_(with_results) {}

 protected:
  bool append(const Entry& entry, std::string& text) override {
    const chem::MoleculeResult result = published_result(entry);
    if (with_results_ && result.status != chem::Status::kConverged) return false;
    if (entry.numbers.empty() || !std::ranges::all_of(entry.numbers, chem::is_element)) return false;
    std::string properties = "species:S:1:pos:R:3";
    std::vector<const Vectors*> force_columns;
    const auto add_forces = [&](std::string_view name, const Vectors& forces) {
      if (forces.empty()) return;
      properties += fmt::format(":{}:R:3", name);
      force_columns.push_back(&forces);
    };
    add_forces("forces", with_results_ ? result.forces : entry.reference_forces);
    if (with_results_) add_forces("reference_forces", entry.reference_forces);

    fmt::format_to(std::back_inserter(text), "{}\n{}\n", entry.numbers.size(), comment_of(entry, result, properties));
    for (std::size_t atom = 0; atom < entry.numbers.size(); ++atom) {
      fmt::format_to(std::back_inserter(text), "{:<2}", chem::symbol(entry.numbers[atom]));
      append_vector(entry.positions_angstrom[atom], 1, text);
      for (const Vectors* forces : force_columns) append_vector((*forces)[atom], kEvAngstrom.force, text);
      text += '\n';
    }
    return true;
  }

 private:
  [[nodiscard]] std::string comment_of(const Entry& entry, const chem::MoleculeResult& result,
                                       const std::string& properties) const {
    Comment comment;
    comment.add("Properties", properties);
    if (with_results_) {
      add_results(entry, result, comment);
    } else {
      comment.add_energy("energy", entry.reference_energy);
    }
    comment.add("charge", fmt::to_string(entry.charge));
    comment.add("spin", fmt::to_string(entry.multiplicity));  // The multiplicity, as OMol25 and MACE have it.
    comment.add("pbc", "F F F");
    comment.add("name", entry.name);
    comment.add("assay_source", entry.source);
    comment.reserve({"energy", "forces", "total_charge", "multiplicity", "mult", "spin_multiplicity", "total_spin"});
    comment.add_extra(entry.extra);
    return comment.text();
  }

  bool with_results_;
};

}  // namespace

std::unique_ptr<Writer> make_xyz_writer(const Path& path, const std::optional<Settings>& settings) {
  return std::make_unique<XyzWriter>(path, settings.has_value());
}

}  // namespace assay::dataset
