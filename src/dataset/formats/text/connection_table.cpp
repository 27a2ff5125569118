#include "dataset/formats/text/connection_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "chem/elements.hpp"
#include "dataset/formats/text/lines.hpp"

namespace assay::dataset::text {
namespace {

/// The lowest valence of a non-metal is that of the neutral atom with as many outer electrons n: min(n, 8 - n).
int usual_valence(int z, int charge) {
  constexpr std::array<std::pair<int, int>, 12> kOuterElectrons = {
      {{5, 3}, {6, 4}, {7, 5}, {8, 6}, {9, 7}, {14, 4}, {15, 5}, {16, 6}, {17, 7}, {34, 6}, {35, 7}, {53, 7}}};
  const auto* const element = std::ranges::find(kOuterElectrons, z, &std::pair<int, int>::first);
  if (element == kOuterElectrons.end()) return 0;
  const int outer = element->second - charge;
  return std::min(outer, 8 - outer);
}

bool has_implicit_hydrogen(int z, const MolAtom& atom) {
  constexpr std::array kRadicalElectrons = {0, 2, 1, 2};
  const int valence = usual_valence(z, atom.charge) - kRadicalElectrons.at(static_cast<std::size_t>(atom.radical));
  return atom.valence.value_or(valence) - atom.bond_orders >= 1;
}

void check_hydrogens(const std::vector<MolAtom>& atoms, const MoleculeRecord& record) {
  // A file that was converted from bare coordinates may have no bonds.
  if (atoms.size() > 1 && std::ranges::all_of(atoms, [](const MolAtom& atom) { return atom.bond_orders == 0; })) {
    warn_if_without_hydrogen(record);
    return;
  }
  for (std::size_t i = 0; i < atoms.size(); ++i) {
    const int z = record.entry.numbers[i];
    if (!has_implicit_hydrogen(z, atoms[i])) continue;
    const std::string cause =
        fmt::format("the bonds of atom {} ({}) imply hydrogen atoms that have no coordinates", i + 1, chem::symbol(z));
    if (!record.has_hydrogen()) record.fail(cause + "; add them (RDKit's AddHs), or mark the atom as a radical");
    record.warn("implicit hydrogen", cause + ", and none are added");
    return;
  }
}

}  // namespace

void apply_connection_table(const std::vector<MolAtom>& atoms, MoleculeRecord& record) {
  check_hydrogens(atoms, record);
  int charge = 0;
  int centres = 0;
  int unpaired = 0;
  for (const MolAtom& atom : atoms) {
    charge += atom.charge;
    if (atom.radical == MolAtom::Radical::kNone) continue;
    ++centres;
    unpaired += static_cast<int>(atom.radical) - 1;
  }
  FileMetadata& stated = record.metadata;
  if (stated.charge.value_or(charge) != charge)
    record.warn("formal",
                fmt::format("the formal charges add up to {}, but the charge in a data field is used", charge));
  if (centres > 1 && unpaired > 1 && !stated.multiplicity) {
    record.warn("radicals", fmt::format("the spins of {} radical centres are taken as parallel, since no data field "
                                        "gives the multiplicity",
                                        centres));
  }
  stated.charge = stated.charge.value_or(charge);
  if (centres > 0) stated.multiplicity = stated.multiplicity.value_or(unpaired + 1);
  if (std::ranges::any_of(atoms, [](const MolAtom& atom) { return atom.charge != 0; })) {
    AtomArray& charges = record.atom_array("formal_charges", AtomArray::Type::kInteger);
    for (const MolAtom& atom : atoms) charges.numbers.push_back(atom.charge);
  }
}

}  // namespace assay::dataset::text
