// Checks for a file that parses but is probably misread: a wrong unit, or a periodic system.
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

/// A warning if the bond ratios of a file's molecules suggest that it was read in the wrong unit.
std::optional<std::string> doubt_about_unit(std::vector<double> ratios);

struct Cell {
  std::array<chem::Vector3, 3> vectors = {};
  std::array<bool, 3> periodic = {true, true, true};
};

/// Whether the atoms come near their periodic images, unlike a molecule in a large, empty box.
bool is_truly_periodic(const Cell& cell, std::span<const chem::Vector3> positions_angstrom);

}  // namespace assay::dataset
