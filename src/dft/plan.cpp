#include "dft/plan.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/math/elementary.hpp"
#include "kernels/math/monomials.hpp"

namespace assay::dft {
namespace {

using namespace kernels::dft;

struct Atom {
  int z;
  const Element* element;
  Point position;
  int first_shell;
};

std::vector<Atom> add_atoms(const chem::Molecule& molecule, Catalogue& catalogue, Plan& plan) {
  std::vector<Atom> atoms;
  plan.origin = molecule.positions_bohr.front();
  for (const int z : molecule.numbers) {
    const auto index = static_cast<int>(atoms.size());
    const Element& element = catalogue.element(z);
    const Point position = difference(molecule.positions_bohr[index], plan.origin);
    atoms.push_back({z, &element, position, static_cast<int>(plan.shells.size())});
    plan.nuclei.push_back(position);
    plan.atom_densities.push_back({element.density.data(), plan.functions, element.functions});
    const Primitive* primitives = element.primitives.data();
    for (const ElementShell& shell : element.shells) {
      const auto count = static_cast<int>(shell.primitives.size());
      plan.shells.push_back({position, primitives, count, shell.l, index, plan.functions});
      primitives += count;
      plan.functions += 2 * shell.l + 1;
    }
    plan.nuclear_sources.sources.push_back({0, 1});
    plan.nuclear_sources.groups.push_back({position, index, index, 1, index});
    plan.nuclear_multipoles.push_back(-z);
  }
  std::fill(plan.nuclear_sources.group_ranges.begin() + 1, plan.nuclear_sources.group_ranges.end(), atoms.size());
  return atoms;
}

struct Neighbours {
  const PairTable* table;
  int first_shell_a;
  int first_shell_b;
  float r2;
};

std::vector<Neighbours> find_neighbours(const std::vector<Atom>& atoms, Catalogue& catalogue) {
  std::vector<Neighbours> neighbours;
  for (std::size_t a = 0; a < atoms.size(); ++a) {
    for (std::size_t b = 0; b <= a; ++b) {
      const PairTable& table = catalogue.pairs(atoms[a].z, atoms[b].z, a == b);
      const Point r = difference(atoms[a].position, atoms[b].position);
      const auto r2 = static_cast<float>(dot(r, r));
      if (r2 <= table.reach) neighbours.push_back({&table, atoms[a].first_shell, atoms[b].first_shell, r2});
    }
  }
  return neighbours;
}

/// Appends the pairs of one order that first matter at this level.
void add_pairs(const std::vector<Neighbours>& neighbours, int order, Level level, Plan& plan) {
  for (const Neighbours& atoms : neighbours) {
    for (const PairCandidate& pair : atoms.table->by_order.at(order)) {
      if (atoms.r2 > pair.reach.full || (atoms.r2 <= pair.reach.coarse) != (level == Level::kCoarse)) continue;
      plan.pairs.push_back({static_cast<std::uint16_t>(atoms.first_shell_a + pair.shell_a),
                            static_cast<std::uint16_t>(atoms.first_shell_b + pair.shell_b), pair.primitive_a,
                            pair.primitive_b, plan.expansion_size});
      plan.expansion_size += std::int64_t{pair.function_pairs} * monomials_up_to(order);
    }
  }
}

void add_pairs(const std::vector<Neighbours>& neighbours, Plan& plan) {
  for (int order = 0; order <= kMaxCloudOrder; ++order) {
    const auto added = [&] { return static_cast<int>(plan.pairs.size()) - plan.pair_clouds.count; };
    add_pairs(neighbours, order, Level::kCoarse, plan);
    const int coarse = added();
    add_pairs(neighbours, order, Level::kFull, plan);
    plan.pair_clouds.add_class(order, added(), coarse);
  }
}

/// Appends one atom's auxiliary shells of one l.
void add_fit_group(const Atom& atom, int index, int l, Plan& plan) {
  SourcePlan& set = plan.fit_sources;
  const auto next_run = [&] {
    return SourceRun{atom.position, index, static_cast<int>(set.sources.size()), 0, set.monomials};
  };
  SourceRun group = next_run();
  for (const ElementShell& shell : atom.element->fit_shells) {
    if (shell.l != l) continue;
    plan.fit_shells.push_back({next_run(), l, plan.fit_functions});
    plan.fit_functions += 2 * l + 1;
    for (const Primitive& primitive : shell.primitives) {
      if (group.count++ % bundle_size(l) == 0) set.bundles.push_back(next_run());
      ++set.bundles.back().count;
      ++plan.fit_shells.back().run.count;
      const double width = 1 / primitive.exponent;
      const double volume = std::numbers::pi * width * std::sqrt(std::numbers::pi * width);
      set.sources.push_back({width, primitive.coefficient * volume * std::pow(width, l)});
      set.monomials += monomials_of_degree(l);
    }
  }
  if (group.count > 0) set.groups.push_back(group);
}

void add_fit(const std::vector<Atom>& atoms, Plan& plan) {
  SourcePlan& set = plan.fit_sources;
  for (int l = 0; l <= kMaxAuxiliaryL; ++l) {
    for (std::size_t atom = 0; atom < atoms.size(); ++atom) add_fit_group(atoms[atom], static_cast<int>(atom), l, plan);
    set.group_ranges.at(l + 1) = static_cast<int>(set.groups.size());
    set.bundle_ranges.at(l + 1) = static_cast<int>(set.bundles.size());
    plan.fit_clouds.add_class(l, static_cast<int>(set.sources.size()) - plan.fit_clouds.count, 0);
  }
}

/// a_AB = (1 / u - u) / 4 within [-1/2, 1/2], where u is the root of the ratio of the Bragg radii.
CellBoundary boundary(const Atom& a, const Atom& b) {
  if (&a == &b) return {0, -1};
  const Point r = difference(a.position, b.position);
  const double u = std::sqrt(a.element->bragg_radius_bohr / b.element->bragg_radius_bohr);
  return {1 / std::sqrt(dot(r, r)), std::clamp((1 / u - u) / 4, -0.5, 0.5)};
}

void add_grids(const std::vector<Atom>& atoms, Plan& plan) {
  for (std::size_t atom = 0; atom < atoms.size(); ++atom) {
    for (const Atom& other : atoms) plan.boundaries.push_back(boundary(atoms[atom], other));
    for (const Level level : kLevels) {
      const auto& blocks = atoms[atom].element->blocks[level];
      for (std::int64_t n = 0; n < blocks.size(); ++n)
        plan.blocks[level].push_back({blocks.data() + n, static_cast<int>(atom)});
    }
  }
}

}  // namespace

void CloudPlan::add_class(int order, int members, int coarse_members) {
  classes.at(order) = {count, members, coarse_members, coefficients};
  count += members;
  coefficients += std::int64_t{members} * monomials_up_to(order + 1);
}

Plan::Plan(const chem::Molecule& molecule, Catalogue& catalogue) {
  const std::vector<Atom> atoms = add_atoms(molecule, catalogue, *this);
  add_pairs(find_neighbours(atoms, catalogue), *this);
  add_fit(atoms, *this);
  add_grids(atoms, *this);
}

}  // namespace assay::dft
