// A molecule's lists, made on the host from the tables. They decide how much memory its slot needs.
#pragma once

#include <cstdint>
#include <vector>

#include "chem/molecule.hpp"
#include "dft/layout.hpp"
#include "dft/setup/element_tables.hpp"
#include "dft/setup/pair_pattern.hpp"

namespace assay::dft {

struct AuxPlan {
  std::vector<kernels::dft::AuxPrimitive> primitives;
  std::vector<kernels::dft::AuxRun> groups;
  std::vector<kernels::dft::AuxRun> bundles;
  kernels::dft::AuxSet::Ranges group_ranges{};
  kernels::dft::AuxSet::Ranges bundle_ranges{};
  int monomials = 0;

  kernels::dft::AuxSet place(Layout& layout) const;
};

struct HermitePlan {
  std::array<kernels::dft::HermiteClass, kernels::dft::kMaxHermiteOrder + 1> classes{};
  int count = 0;
  std::int64_t coefficients = 0;

  void add_class(int order, int members, int coarse_members = 0, int rough_members = 0);
  kernels::dft::HermiteSet place(Layout& layout) const;
};

/// An auxiliary basis.
struct FitPlan {
  std::vector<kernels::dft::FitShell> shells;
  AuxPlan aux;
  HermitePlan gaussians;
  int functions = 0;

  [[nodiscard]] int padded_functions() const { return kernels::dft::Matrix{nullptr, functions}.stride(); }
  kernels::dft::FitSet place(Layout& layout) const;
};

struct MoleculePlan {
  /// `spin_placement` is the job's.
  MoleculePlan(chem::Molecule planned, ElementTables& tables, bool with_forces, bool unrestricted = false,
               int spin_placement = 0);

  chem::Molecule molecule;
  bool forces;
  std::vector<int> nuclear_charges;  ///< With the frozen cores.
  std::vector<int> occupied;         ///< Orbitals: one count if restricted, and otherwise alpha and beta.
  int guess_rank = 0;

  /// Exact exchange then takes most of a coarse cycle. The other terms screen less at that level, which costs little
  /// and keeps their errors from making a nearly dependent orbital the lowest.
  bool large_hybrid = false;

  std::vector<kernels::dft::Point> nuclei;  ///< Relative to `origin`, so that no digits are lost far from it.
  kernels::dft::Point origin{};
  std::vector<kernels::dft::Shell> shells;
  std::vector<kernels::dft::AtomDensity> atom_densities;
  int functions = 0;

  std::vector<kernels::dft::PrimitivePair> pairs;
  HermitePlan pair_gaussians;
  int first_float_order = 0;
  PairCounts elements{};  ///< The pairs of functions of all pairs of primitives.

  ByLevel<FitPlan> fits;          ///< The coarse one is empty without exact exchange, as are the next two.
  ByLevel<PatternPlan> patterns;  ///< Of exact exchange.
  HermitePlan element_gaussians;  ///< One for each pair of primitives of the full pattern and pair of their functions.

  AuxPlan nuclear_aux;
  std::vector<double> nuclear_multipoles;  ///< -Z: the potential is that of an electron.
};

}  // namespace assay::dft
