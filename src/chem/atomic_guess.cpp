#include "chem/atomic_guess.hpp"

#include <algorithm>
#include <array>

#include "chem/embedded.hpp"

namespace assay::chem {
namespace {

constexpr int kKrypton = 36;
constexpr int kScandium = 21;
constexpr int kCopper = 29;

/// Electrons in s, p and d shells.
using Configuration = std::array<int, 3>;

/// The lowest configuration of spherical spin-restricted Hartree-Fock: the aufbau rule, but for scandium to copper.
Configuration configuration(int z) {
  constexpr std::array<Configuration, kCopper - kScandium + 1> kMetals = {
      {{8, 13, 0}, {8, 12, 2}, {8, 12, 3}, {8, 12, 4}, {6, 12, 7}, {6, 12, 8}, {6, 12, 9}, {6, 12, 10}, {7, 12, 10}}};
  if (z >= kScandium && z <= kCopper) return kMetals[z - kScandium];
  Configuration electrons = {};
  for (const int l : {0, 0, 1, 0, 1, 0, 2, 1}) {
    const int placed = std::min(z, (4 * l) + 2);
    electrons[l] += placed;
    z -= placed;
  }
  return electrons;
}

std::vector<std::vector<OccupiedShell>> fill_atoms() {
  const BasisSet orbitals = BasisSet::parse(embedded_text("basis/ano-rcc-occupied.nw"), "ano-rcc");
  std::vector<std::vector<OccupiedShell>> atoms(kKrypton + 1);
  for (int z = 1; z <= kKrypton; ++z) {
    Configuration left = configuration(z);
    for (const Shell& shell : orbitals.shells(z)) {
      const int components = (2 * shell.l) + 1;
      const int placed = std::min(left[shell.l], 2 * components);
      left[shell.l] -= placed;
      if (placed > 0) atoms[z].push_back({shell, static_cast<double>(placed) / components});
    }
  }
  return atoms;
}

}  // namespace

const std::vector<OccupiedShell>& free_atom_shells(int z) {
  static const std::vector<std::vector<OccupiedShell>> kAtoms = fill_atoms();
  return kAtoms[z >= 1 && z <= kKrypton ? z : 0];
}

}  // namespace assay::chem
