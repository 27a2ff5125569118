#include "dft/setup/element_tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <numbers>

#include "chem/atomic_guess.hpp"
#include "chem/elements.hpp"
#include "chem/solvents.hpp"
#include "chem/validation.hpp"
#include "dft/setup/atom_density.hpp"
#include "dft/terms/dispersion.hpp"

namespace assay::dft {
namespace {

using kernels::dft::Primitive;

/// The kernels count in 8 and 16 bits.
constexpr std::size_t kMaxPrimitives = std::numeric_limits<std::uint8_t>::max();
constexpr int kMaxFunctions = 40000;

/// Ten times looser than this, and large molecules need more full cycles. An orbital's coefficients reach 1e3 in a
/// diffuse basis, and their squares multiply what is left out.
constexpr double kCoarsePairThreshold = 1e-7;

/// A change of the density, or a solvent's charges, have a far weaker potential than all electrons.
constexpr double kRoughPairThreshold = 1e-5;

using PairThresholds = std::array<double, kPairTiers>;

std::vector<ElementShell> in_kernel_conventions(const std::vector<chem::Shell>& shells) {
  std::vector<ElementShell> converted;
  for (const chem::Shell& shell : shells) {
    ElementShell& out = converted.emplace_back();
    out.l = shell.l;
    const double to_solid = std::sqrt((2 * shell.l + 1) / (4 * std::numbers::pi));
    for (std::size_t k = shell.exponents.size(); k-- > 0;) {
      out.primitives.push_back({shell.exponents[k], shell.coefficients[k] * to_solid});
    }
  }
  return converted;
}

/// About a third of the auxiliary functions describe the products of occupied orbitals: all s functions and, from
/// lithium to neon, the p and d functions of the valence shell's size. Later periods keep their core's functions too.
bool fits_occupied_pairs(int z, const ElementShell& shell) {
  if (shell.l == 0 || z > 18) return true;
  if (shell.l > 2 || z <= 2) return false;
  const double scaled = shell.primitives.front().exponent / z;
  return z > 10 || (shell.l == 1 ? scaled > 0.04 && scaled < 0.3 : scaled > 0.07 && scaled < 0.37);
}

/// near * erfc + far * erf. A part of the opposite sign is left out, since a metric must be positive.
SummedExchange sum_exchange(double near, double far, double width) {
  SummedExchange sum = {std::fabs(far) > std::fabs(near) ? far : near, {}};
  if (sum.fraction == 0) return sum;
  near = std::max(0.0, near / sum.fraction);
  far = std::max(0.0, far / sum.fraction);
  if (near != 0) sum.operators.push_back({near, 0});
  if (far != near) sum.operators.push_back({far - near, width});
  return sum;
}

int function_count(const std::vector<chem::Shell>& shells) {
  int count = 0;
  for (const chem::Shell& shell : shells) count += 2 * shell.l + 1;
  return count;
}

/// The squared distance at which the product of two primitives has shrunk to a charge of `threshold`:
/// |c_a c_b| (pi / p)^(3/2) exp(-a b R^2 / p) (b R / p + p^(-1/2))^l_a (a R / p + p^(-1/2))^l_b, with p = a + b.
float reach(const Primitive& a, int l_a, const Primitive& b, int l_b, double threshold) {
  const double p = a.exponent + b.exponent;
  const double base =
      std::log(std::fabs(a.coefficient * b.coefficient) * std::pow(std::numbers::pi / p, 1.5) / threshold);
  double r2 = 1e4;
  for (int round = 0; round < 5; ++round) {
    const auto spread = [&](double other) { return std::log(other * std::sqrt(r2) / p + 1 / std::sqrt(p)); };
    r2 = std::max(0.0, (base + l_a * spread(b.exponent) + l_b * spread(a.exponent)) * p / (a.exponent * b.exponent));
  }
  return static_cast<float>(r2);
}

void add_candidates(const ElementShell& a, const ElementShell& b, PairCandidate candidate, bool same_shell,
                    const PairThresholds& thresholds, PairTable& table) {
  candidate.function_pairs = static_cast<std::uint16_t>((2 * a.l + 1) * (2 * b.l + 1));
  for (std::size_t i = 0; i < a.primitives.size(); ++i) {
    for (std::size_t j = 0; j < (same_shell ? i + 1 : b.primitives.size()); ++j) {
      candidate.primitive_a = static_cast<std::uint8_t>(i);
      candidate.primitive_b = static_cast<std::uint8_t>(j);
      std::ranges::transform(thresholds, candidate.reach.begin(), [&](double threshold) {
        return reach(a.primitives[i], a.l, b.primitives[j], b.l, threshold);
      });
      table.by_order.at(a.l + b.l).push_back(candidate);
      table.reach = std::max(table.reach, candidate.reach.back());
    }
  }
}

}  // namespace

ElementTables::ElementTables(device::Device& device, kernels::Stream& stream, const Method& method)
    : device_(device),
      stream_(stream),
      method_(resolve(method)),
      basis_(orbital_basis(method_)),
      aux_basis_(chem::BasisSet::load(method_.aux_basis)),
      functional_(chem::find_functional(method_.xc)) {
  split_exchange();
}

// As in PySCF: short * K + (long - short) * K_erf, or one fit under erfc where there is no long-range part.
void ElementTables::split_exchange() {
  const double near = functional_.exact_short_range;
  const double far = functional_.exact_long_range;
  const bool separated = functional_.omega != 0 && near != far;
  const double width = separated ? 1 / (functional_.omega * functional_.omega) : 0;
  summed_exchange_ = sum_exchange(near, separated ? far : near, width);
  if (separated && far == 0) {
    metrics_.push_back({{1, 0}, {-1, width}});
    exchange_terms_.push_back({near, 1});
    return;
  }
  if (near != 0) exchange_terms_.push_back({near, 0});
  if (!separated) return;
  metrics_.push_back({{1, width}});
  exchange_terms_.push_back({far - near, 1});
}

double ElementTables::accuracy() const { return std::min(method_.conv_tol, Method().conv_tol); }

std::optional<std::string> ElementTables::why_unsupported(int z) const {
  if (auto why = chem::why_not_covered(basis_, aux_basis_, z)) return why;
  const Environment& environment = method_.environment;
  if (!environment.solvent.empty() && environment.solvent_model != SolventModel::kSmd && !chem::is_ghost(z) &&
      !chem::van_der_waals_radius_bohr(z))
    return fmt::format("{} has no van der Waals radius for the solvent's cavity; the model smd has one",
                       chem::symbol(z));
  if (auto why = why_no_dispersion(functional_, z)) return why;
  for (const chem::BasisSet* set : {&basis_, &aux_basis_}) {
    const int highest = set == &basis_ ? kernels::dft::kMaxOrbitalL : kernels::dft::kMaxAuxiliaryL;
    for (const chem::Shell& shell : set->shells(z)) {
      if (shell.l > highest || shell.exponents.size() > kMaxPrimitives) {
        return fmt::format("{} in {} has a shell with l = {} and {} primitives; the limits are {} and {}",
                           chem::atom_label(z), set->name(), shell.l, shell.exponents.size(), highest, kMaxPrimitives);
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> ElementTables::why_unsupported(const chem::Molecule& molecule) const {
  if (molecule.numbers.size() > kMaxAtoms)
    return fmt::format("{} atoms are more than the limit of {}", molecule.numbers.size(), kMaxAtoms);
  if (auto why = chem::why_invalid(molecule, basis_)) return why;
  int functions = 0;
  for (const int z : molecule.numbers) {
    if (auto why = why_unsupported(z)) return why;
    functions += function_count(basis_.shells(z));
  }
  if (functions > kMaxFunctions)
    return fmt::format("{} basis functions are more than the limit of {}", functions, kMaxFunctions);
  if (const std::int64_t electrons = chem::electron_count(molecule, basis_);
      electrons + molecule.multiplicity - 1 > 2 * std::int64_t{functions}) {
    return fmt::format("{} electrons do not fit into {} basis functions", electrons, functions);
  }
  return std::nullopt;
}

const Element& ElementTables::element(int z) {
  if (const auto known = elements_.find(z); known != elements_.end()) return known->second;
  Element element;
  element.shells = in_kernel_conventions(basis_.shells(z));
  element.fit_shells.full = in_kernel_conventions(aux_basis_.shells(z));
  std::ranges::copy_if(element.fit_shells.full, std::back_inserter(element.fit_shells.coarse),
                       [&](const ElementShell& shell) { return fits_occupied_pairs(chem::element_of(z), shell); });
  element.functions = function_count(basis_.shells(z));
  element.charge = chem::nuclear_charge(z) - basis_.core_electrons(z);
  const std::vector<chem::OccupiedShell> free_atom =
      chem::starting_shells(chem::nuclear_charge(z), basis_.core_electrons(z));
  for (const chem::OccupiedShell& occupied : free_atom) element.occupied_orbitals += 2 * occupied.shell.l + 1;
  std::vector<Primitive> primitives;
  for (const ElementShell& shell : element.shells)
    primitives.insert(primitives.end(), shell.primitives.begin(), shell.primitives.end());
  element.primitives = device::to_device(device_, stream_, primitives);
  std::vector<kernels::dft::PrimitiveOf<float>> rounded;
  rounded.reserve(primitives.size());
  for (const auto& [exponent, coefficient] : primitives)
    rounded.push_back({static_cast<float>(exponent), static_cast<float>(coefficient)});
  element.rounded_primitives = device::to_device(device_, stream_, rounded);
  element.density = device::to_device(device_, stream_, atom_density(free_atom, basis_.shells(z)));
  return elements_[z] = std::move(element);
}

const PairTable& ElementTables::pairs(int z_a, int z_b, bool same_atom) {
  const std::array key = {z_a, z_b, same_atom ? 1 : 0};
  if (const auto known = pair_tables_.find(key); known != pair_tables_.end()) return known->second;
  const double of_exchange = exchange_terms_.empty() ? kCoarsePairThreshold : accuracy() * 1e-2;
  const PairThresholds thresholds = {kRoughPairThreshold, kCoarsePairThreshold, of_exchange, accuracy() * 1e-4};
  const std::vector<ElementShell>& first = element(z_a).shells;
  const std::vector<ElementShell>& second = element(z_b).shells;
  PairTable table;
  for (std::size_t a = 0; a < first.size(); ++a) {
    for (std::size_t b = 0; b < (same_atom ? a + 1 : second.size()); ++b) {
      const PairCandidate shells = {static_cast<std::uint16_t>(a), static_cast<std::uint16_t>(b), 0, 0, 0, {}};
      add_candidates(first[a], second[b], shells, same_atom && a == b, thresholds, table);
    }
  }
  return pair_tables_[key] = std::move(table);
}

}  // namespace assay::dft
