// A molecule's lists, made on the host from the catalogue. They decide how much memory its slot needs.
#pragma once

#include <cstdint>
#include <vector>

#include "chem/molecule.hpp"
#include "dft/catalogue.hpp"
#include "dft/layout.hpp"

namespace assay::dft {

struct SourcePlan {
  std::vector<kernels::dft::Source> sources;
  std::vector<kernels::dft::SourceRun> groups;
  std::vector<kernels::dft::SourceRun> bundles;
  kernels::dft::SourceSet::Ranges group_ranges{};
  kernels::dft::SourceSet::Ranges bundle_ranges{};
  int monomials = 0;
};

struct CloudPlan {
  std::array<kernels::dft::CloudClass, kernels::dft::kMaxCloudOrder + 1> classes{};
  int count = 0;
  std::int64_t coefficients = 0;

  void add_class(int order, int members, int coarse_members);
  kernels::dft::CloudSet place(Layout& layout) const;
};

struct Plan {
  Plan(chem::Molecule planned, Catalogue& catalogue);

  [[nodiscard]] int padded_fit_functions() const { return kernels::dft::Matrix{nullptr, fit_functions}.stride(); }

  chem::Molecule molecule;
  std::vector<int> nuclear_charges;  ///< With the frozen cores.
  std::vector<int> occupied;         ///< Orbitals: one count if restricted, and otherwise alpha and beta.
  int guess_rank = 0;

  std::vector<kernels::dft::Point> nuclei;  ///< Relative to `origin`, so that no digits are lost far from it.
  kernels::dft::Point origin{};
  std::vector<kernels::dft::Shell> shells;
  std::vector<kernels::dft::AtomDensity> atom_densities;
  int functions = 0;

  std::vector<kernels::dft::PrimitivePair> pairs;
  CloudPlan pair_clouds;
  CloudPlan element_clouds;  ///< One for each pair of primitives and pair of their functions.

  std::vector<kernels::dft::FitShell> fit_shells;
  SourcePlan fit_sources;
  CloudPlan fit_clouds;
  int fit_functions = 0;

  SourcePlan nuclear_sources;
  std::vector<double> nuclear_multipoles;  ///< -Z: the potential is that of an electron.

  std::vector<kernels::dft::CellBoundary> boundaries;
  ByLevel<std::vector<kernels::dft::GridBlock>> blocks;
  std::vector<kernels::dft::GridBlock> nonlocal_blocks;
};

}  // namespace assay::dft
