// What a molfile's formal charges, radicals and bonds say about the molecule as a whole.
#pragma once

#include <vector>

#include "dataset/formats/molecule_record.hpp"

namespace assay::dataset::text {

struct MolAtom {
  /// The codes of RAD.
  enum class Radical : std::uint8_t { kNone, kSinglet, kDoublet, kTriplet };

  int charge = 0;
  Radical radical = Radical::kNone;
  std::optional<int> valence;  ///< Where the file overrides the element's.
  double bond_orders = 0;      ///< Their sum; NaN if a bond has no order.
};

/// Gives the record its charge, and its multiplicity if it has radicals, unless its data fields have done so.
/// Refuses one whose hydrogens are all implicit.
void apply_connection_table(const std::vector<MolAtom>& atoms, MoleculeRecord& record);

}  // namespace assay::dataset::text
