// A molecule's lists, made on the host from the catalogue. They decide how much memory its slot needs.
#pragma once

#include <cstdint>
#include <vector>

#include "chem/molecule.hpp"
#include "dft/catalogue.hpp"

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
};

struct Plan {
  Plan(const chem::Molecule& molecule, Catalogue& catalogue);

  std::vector<kernels::dft::Point> nuclei;  ///< Relative to `origin`, so that no digits are lost far from it.
  kernels::dft::Point origin{};
  std::vector<kernels::dft::Shell> shells;
  std::vector<kernels::dft::AtomDensity> atom_densities;
  int functions = 0;

  std::vector<kernels::dft::PrimitivePair> pairs;
  CloudPlan pair_clouds;
  std::int64_t expansion_size = 0;

  std::vector<kernels::dft::FitShell> fit_shells;
  SourcePlan fit_sources;
  CloudPlan fit_clouds;
  int fit_functions = 0;

  SourcePlan nuclear_sources;
  std::vector<double> nuclear_multipoles;  ///< -Z: the potential is that of an electron.

  std::vector<kernels::dft::CellBoundary> boundaries;
  ByLevel<std::vector<kernels::dft::GridBlock>> blocks;
};

}  // namespace assay::dft
