#include "dft/setup/molecule_plan.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "dft/setup/broken_symmetry.hpp"
#include "kernels/math/elementary.hpp"
#include "kernels/math/monomials.hpp"
#include "kernels/math/scramble.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

/// From this size on, the coarse fit of exchange saves more than its added cycles cost.
constexpr int kLeastFunctionsOfALargeHybrid = 600;

struct Atom {
  int z;
  const Element* element;
  Point position;
  int first_shell;
};

void add_nucleus(const Point& position, double charge, MoleculePlan& plan) {
  const auto index = static_cast<int>(plan.nuclear_multipoles.size());
  plan.nuclear_aux.primitives.push_back({0, 1});
  plan.nuclear_aux.groups.push_back({position, index, index, 1, index});
  plan.nuclear_multipoles.push_back(-charge);
  std::fill(plan.nuclear_aux.group_ranges.begin() + 1, plan.nuclear_aux.group_ranges.end(), index + 1);
}

std::vector<Atom> add_atoms(const chem::Molecule& molecule, ElementTables& tables, MoleculePlan& plan) {
  std::vector<Atom> atoms;
  plan.origin = molecule.positions_bohr.front();
  for (const int z : molecule.numbers) {
    const auto index = static_cast<int>(atoms.size());
    const Element& element = tables.element(z);
    const Point position = difference(molecule.positions_bohr[index], plan.origin);
    atoms.push_back({z, &element, position, static_cast<int>(plan.shells.size())});
    plan.nuclei.push_back(position);
    plan.atom_densities.push_back({element.density.data(), plan.functions, element.functions, 0});
    plan.nuclear_charges.push_back(element.charge);
    plan.guess_rank += element.occupied_orbitals;
    int first = 0;
    for (const ElementShell& shell : element.shells) {
      const auto count = static_cast<int>(shell.primitives.size());
      plan.shells.push_back({position, element.primitives.data() + first, count, shell.l, index, plan.functions,
                             element.rounded_primitives.data() + first});
      first += count;
      plan.functions += 2 * shell.l + 1;
    }
    add_nucleus(position, element.charge, plan);
  }
  for (const auto& [position, charge] : molecule.point_charges)
    add_nucleus(difference(position, plan.origin), charge, plan);
  return atoms;
}

/// Pairs of an order above every l hold no s shell, and from order 3 on they carry little of the density. Floats can
/// hold the 12th power of their exponents unless the elements are heavy.
int first_order_for_floats(const std::vector<Atom>& atoms, double accuracy) {
  constexpr int kLowest = 3;
  const auto is_tight = [](const ElementShell& shell) { return shell.primitives.back().exponent > 600; };
  int first = accuracy < Method().conv_tol ? Interaction::kNoFloats : kLowest;
  for (const Atom& atom : atoms) {
    for (const ElementShell& shell : atom.element->shells) {
      first = std::max(first, shell.l > 0 && is_tight(shell) ? Interaction::kNoFloats : shell.l + 1);
    }
    for (const ElementShell& shell : atom.element->fit_shells.full) {
      if (shell.l >= kLowest && is_tight(shell)) return Interaction::kNoFloats;
    }
  }
  return first;
}

/// An unrestricted singlet starts with one electron's spin on each atom, or its two channels would stay equal.
void add_spins(bool unrestricted, MoleculePlan& plan) {
  const int electrons =
      std::accumulate(plan.nuclear_charges.begin(), plan.nuclear_charges.end(), -plan.molecule.charge);
  const int unpaired = plan.molecule.multiplicity - 1;
  plan.occupied = {(electrons + unpaired) / 2};
  if (unpaired > 0 || unrestricted) plan.occupied.push_back((electrons - unpaired) / 2);

  if (unpaired > 0 || !unrestricted) return;
  std::vector<std::size_t> atoms;  // Without the ghosts.
  std::vector<Point> positions;
  for (std::size_t atom = 0; atom < plan.nuclei.size(); ++atom) {
    if (plan.nuclear_charges[atom] == 0) continue;
    atoms.push_back(atom);
    positions.push_back(plan.nuclei[atom]);
  }
  const std::vector<int> spins = alternating_spins(positions);
  for (std::size_t n = 0; n < atoms.size(); ++n) {
    plan.atom_densities[atoms[n]].polarisation = static_cast<double>(spins[n]) / plan.nuclear_charges[atoms[n]];
  }
}

/// Most atoms get a little spin and a few get much: up to five electrons' worth, of either sign.
void place_spins_at_random(int placement, MoleculePlan& plan) {
  for (std::size_t atom = 0; atom < plan.nuclei.size(); ++atom) {
    const double draw = kernels::uniform_draw(static_cast<std::uint64_t>(placement) * ElementTables::kMaxAtoms + atom);
    const int electrons = std::max(plan.nuclear_charges[atom], 1);
    plan.atom_densities[atom].polarisation = draw * std::fabs(draw) * std::min(5.0 / electrons, 0.6);
  }
}

struct Neighbours {
  const PairTable* table;
  int first_shell_a;
  int first_shell_b;
  float r2;
};

std::vector<Neighbours> find_neighbours(const std::vector<Atom>& atoms, ElementTables& tables) {
  std::vector<Neighbours> neighbours;
  for (std::size_t a = 0; a < atoms.size(); ++a) {
    for (std::size_t b = 0; b <= a; ++b) {
      const PairTable& table = tables.pairs(atoms[a].z, atoms[b].z, a == b);
      const Point r = difference(atoms[a].position, atoms[b].position);
      const auto r2 = static_cast<float>(dot(r, r));
      if (r2 <= table.reach) neighbours.push_back({&table, atoms[a].first_shell, atoms[b].first_shell, r2});
    }
  }
  return neighbours;
}

using Tiers = std::array<std::vector<PrimitivePair>, kPairTiers>;

/// The pairs of one order, each in the first tier that it reaches. They hold their own count of elements for now.
Tiers sort_into_tiers(const std::vector<Neighbours>& neighbours, int order) {
  Tiers tiers;
  for (const Neighbours& atoms : neighbours) {
    for (const PairCandidate& pair : atoms.table->by_order.at(order)) {
      if (atoms.r2 > pair.reach.back()) continue;
      const auto* reached = std::ranges::find_if(pair.reach, [&](float reach) { return atoms.r2 <= reach; });
      tiers.at(reached - pair.reach.data())
          .push_back({static_cast<std::uint16_t>(atoms.first_shell_a + pair.shell_a),
                      static_cast<std::uint16_t>(atoms.first_shell_b + pair.shell_b), pair.primitive_a,
                      pair.primitive_b, pair.function_pairs});
    }
  }
  return tiers;
}

/// Returns how many pairs of each order the two levels of exchange take.
ByLevel<PairCounts> add_pairs(const std::vector<Neighbours>& neighbours, MoleculePlan& plan) {
  ByLevel<PairCounts> of_exchange;
  for (int order = 0; order <= kMaxHermiteOrder; ++order) {
    const Tiers tiers = sort_into_tiers(neighbours, order);
    int& elements = plan.elements.at(order);
    const auto add_tier = [&](PairTier tier) {
      for (PrimitivePair pair : tiers.at(static_cast<std::size_t>(tier))) {
        pair.first_element = std::exchange(elements, elements + pair.first_element);
        plan.pairs.push_back(pair);
      }
      return static_cast<int>(plan.pairs.size()) - plan.pair_gaussians.count;
    };
    const int rough = add_tier(PairTier::kRough);
    of_exchange.coarse.at(order) = add_tier(PairTier::kCoarse);
    of_exchange.full.at(order) = add_tier(PairTier::kExchange);
    plan.element_gaussians.add_class(order, elements);
    plan.pair_gaussians.add_class(order, add_tier(PairTier::kCoulomb), of_exchange.coarse.at(order), rough);
  }
  return of_exchange;
}

/// Appends one atom's auxiliary shells of one l.
void add_fit_group(const Atom& atom, int index, int l, Level level, FitPlan& plan) {
  AuxPlan& set = plan.aux;
  const auto next_run = [&] {
    return AuxRun{atom.position, index, static_cast<int>(set.primitives.size()), 0, set.monomials};
  };
  AuxRun group = next_run();
  for (const ElementShell& shell : atom.element->fit_shells[level]) {
    if (shell.l != l) continue;
    plan.shells.push_back({next_run(), l, plan.functions});
    plan.functions += 2 * l + 1;
    for (const Primitive& primitive : shell.primitives) {
      if (group.count++ % bundle_size(l) == 0) set.bundles.push_back(next_run());
      ++set.bundles.back().count;
      ++plan.shells.back().run.count;
      const double width = 1 / primitive.exponent;
      const double volume = std::numbers::pi * width * std::sqrt(std::numbers::pi * width);
      set.primitives.push_back({width, primitive.coefficient * volume * std::pow(width, l)});
      set.monomials += monomials_of_degree(l);
    }
  }
  if (group.count > 0) set.groups.push_back(group);
}

FitPlan plan_fit(const std::vector<Atom>& atoms, Level level) {
  FitPlan plan;
  AuxPlan& set = plan.aux;
  for (int l = 0; l <= kMaxAuxiliaryL; ++l) {
    for (std::size_t atom = 0; atom < atoms.size(); ++atom)
      add_fit_group(atoms[atom], static_cast<int>(atom), l, level, plan);
    set.group_ranges.at(l + 1) = static_cast<int>(set.groups.size());
    set.bundle_ranges.at(l + 1) = static_cast<int>(set.bundles.size());
    plan.gaussians.add_class(l, static_cast<int>(set.primitives.size()) - plan.gaussians.count);
  }
  return plan;
}

}  // namespace

void HermitePlan::add_class(int order, int members, int coarse_members, int rough_members) {
  classes.at(order) = {count, members, coarse_members, rough_members, coefficients};
  count += members;
  coefficients += std::int64_t{members} * monomials_up_to(order + 1);
}

HermiteSet HermitePlan::place(Layout& layout) const {
  return {layout.array<HermiteGaussian>(count), layout.array<double>(coefficients), layout.array<double>(coefficients),
          count, classes};
}

AuxSet AuxPlan::place(Layout& layout) const {
  return {.primitives = layout.table(primitives),
          .groups = layout.table(groups),
          .bundles = layout.table(bundles),
          .group_ranges = group_ranges,
          .bundle_ranges = bundle_ranges,
          .multipoles = layout.array<double>(monomials),
          .moments = layout.array<double>(monomials)};
}

FitSet FitPlan::place(Layout& layout) const {
  return {layout.table(shells), static_cast<int>(shells.size()), aux.place(layout), gaussians.place(layout)};
}

MoleculePlan::MoleculePlan(chem::Molecule planned, ElementTables& tables, bool with_forces, bool unrestricted,
                           int spin_placement)
    : molecule(std::move(planned)), forces(with_forces) {
  const std::vector<Atom> atoms = add_atoms(molecule, tables, *this);
  add_spins(unrestricted || tables.method().unrestricted, *this);
  if (spin_placement != 0) place_spins_at_random(spin_placement, *this);
  const ByLevel<PairCounts> of_exchange = add_pairs(find_neighbours(atoms, tables), *this);
  first_float_order = first_order_for_floats(atoms, tables.accuracy());
  fits.full = plan_fit(atoms, Level::kFull);
  if (tables.exchange_terms().empty()) return;
  large_hybrid = functions >= kLeastFunctionsOfALargeHybrid;
  fits.coarse = plan_fit(atoms, Level::kCoarse);
  for (const Level level : kLevels)
    patterns[level] = PatternPlan(shells, pairs, pair_gaussians.classes, of_exchange[level]);
}

}  // namespace assay::dft
