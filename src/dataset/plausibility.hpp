// Signs that a readable file does not mean what we take it for.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dataset/entry.hpp"

namespace assay::dataset {

/// The least distance between two atoms, as a multiple of the sum of their radii: about 1 in any molecule.
std::optional<double> shortest_bond_ratio(const Entry& entry);

/// What the ratios of a file's molecules say against the unit it was read in.
std::optional<std::string> doubt_about_unit(std::vector<double> ratios);

struct Cell {
  std::array<chem::Vector3, 3> vectors = {};
  std::array<bool, 3> periodic = {true, true, true};
};

/// Whether the atoms come near their periodic images, unlike a molecule in a box that is only a formality.
bool is_truly_periodic(const Cell& cell, std::span<const chem::Vector3> positions_angstrom);

}  // namespace assay::dataset
