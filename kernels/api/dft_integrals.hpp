// Gaussian integrals for many molecules at once, in the scheme of McMurchie and Davidson (J. Comput. Phys. 26, 218).
//
// The product of two primitives is a Hermite Gaussian: a unit Gaussian charge and its derivatives up to order la + lb.
// Auxiliary functions and nuclei are auxiliary primitives of potential. No three-centre tensor is stored: each Coulomb
// build goes from the density matrix to the Hermite Gaussians, from there to the auxiliary primitives and back.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "kernels/api/dft_basis.hpp"

namespace assay::kernels::dft {

inline constexpr int kMaxHermiteOrder = 2 * kMaxOrbitalL;

/// The coarse level of the SCF leaves out the weakest Hermite Gaussians and uses a small grid. Only the Coulomb kernels
/// have a rough one, which takes still fewer.
enum class Level : std::uint8_t { kRough, kCoarse, kFull };

struct alignas(16) HermiteGaussian {
  Point centre;
  double width;  ///< 1 / exponent.
};

/// The Hermite Gaussians of one order; those of the lower levels come first.
struct HermiteClass {
  int first = 0;
  int count = 0;
  int coarse_count = 0;
  int rough_count = 0;
  std::int64_t offset =
      0;  ///< Coefficient t of Hermite Gaussian i is at offset + t * count + i. There is room for one order more.

  [[nodiscard]] constexpr int count_at(Level level) const {
    return level == Level::kFull ? count : (level == Level::kCoarse ? coarse_count : rough_count);
  }
};

/// A Hermite Gaussian's energy in a potential is sum_t density[t] * potential[t]: potential[t] are Taylor coefficients
/// at its centre.
struct HermiteSet {
  HermiteGaussian* gaussians = nullptr;
  double* density = nullptr;
  double* potential = nullptr;
  int count = 0;
  std::array<HermiteClass, kMaxHermiteOrder + 1> classes{};
};

struct PrimitivePair {
  std::uint16_t shell_a;
  std::uint16_t shell_b;
  std::uint8_t primitive_a;
  std::uint8_t primitive_b;
  int first_element;  ///< The pairs of functions that come before its own, among the pairs of its order.
};

/// Each unordered pair of primitives that matters, with its Hermite Gaussian at the same index.
struct PairSet {
  const Shell* shells = nullptr;
  const PrimitivePair* pairs = nullptr;
  std::array<double*, kMaxHermiteOrder + 1> expansions{};  ///< By order: [pair of functions][t].
  HermiteSet gaussians;
};

/// One primitive of an auxiliary shell, or a nucleus (width 0).
struct AuxPrimitive {
  double width;
  double strength;  ///< coefficient * (pi / exponent)^(3/2) / exponent^l
};

/// Consecutive auxiliary primitives with one centre and one l. Each has one value per monomial of degree l.
struct AuxRun {
  Point centre;
  int atom;
  int first_primitive;
  int count;
  int first_monomial;
};

/// The most auxiliary primitives whose moments one thread keeps in registers.
constexpr int bundle_size(int l) { return l <= 1 ? 4 : (l == 2 ? 3 : 1); }

struct AuxSet {
  using Ranges = std::array<int, kMaxAuxiliaryL + 2>;  ///< Those of degree l are [l] to [l + 1].

  const AuxPrimitive* primitives = nullptr;
  const AuxRun* groups = nullptr;   ///< One per atom and l.
  const AuxRun* bundles = nullptr;  ///< The groups, cut to bundle_size(l).
  Ranges group_ranges{};
  Ranges bundle_ranges{};
  double* multipoles = nullptr;  ///< What each auxiliary primitive carries, by monomial.
  double* moments = nullptr;     ///< What each auxiliary primitive feels, by monomial. Zero between calls.
};

struct FitShell {
  AuxRun run;
  int l;
  int first_function;
};

/// The auxiliary basis, ordered by l. Its auxiliary primitives are Hermite Gaussians as well, which gives the gradient
/// of the metric.
struct FitSet {
  const FitShell* shells = nullptr;
  int shell_count = 0;
  AuxSet aux;
  HermiteSet gaussians;
};

/// weight * erf(omega r) / r: the attenuation widens every Gaussian by 1 / omega^2.
struct CoulombOperator {
  double weight = 1;
  double extra_width = 0;
};

/// Sources that act on Hermite Gaussians.
struct Interaction {
  static constexpr int kNoFloats = kMaxHermiteOrder + 1;

  HermiteSet gaussians;
  AuxSet aux;
  Level level = Level::kFull;
  double* gradient = nullptr;
  CoulombOperator interaction{};

  /// Unless null, each Hermite Gaussian sees its own row of multipoles, which begins with the auxiliary primitives'
  /// monomial `first_monomial`.
  const int* rows = nullptr;
  int row_stride = 0;
  int first_monomial = 0;

  bool in_floats = false;  ///< The densities and the multipoles are then stored as floats too.

  /// With a gradient, a backend may compute in floats for the Hermite Gaussians from this order on.
  int first_float_order = kNoFloats;

  [[nodiscard]] constexpr int gaussian_count(int order) const { return gaussians.classes[order].count_at(level); }
  [[nodiscard]] constexpr int group_count(int l) const { return aux.group_ranges[l + 1] - aux.group_ranges[l]; }
  [[nodiscard]] constexpr int bundle_count(int l) const { return aux.bundle_ranges[l + 1] - aux.bundle_ranges[l]; }
  [[nodiscard]] constexpr const double* multipoles_at(int gaussian) const {
    return rows == nullptr ? aux.multipoles
                           : aux.multipoles + (std::int64_t{rows[gaussian]} * row_stride - first_monomial);
  }
};

/// Matrices named `half` are added to, and the symmetric result is half + half^T.
struct OneElectron {
  PairSet pairs;
  AuxSet nuclei;
  Matrix half_overlap;
  Matrix half_core;  ///< Kinetic energy and attraction to the nuclei.
};

/// Adds to the lower triangle of (P|Q).
struct Metric {
  FitSet fit;
  Matrix out;
  CoulombOperator interaction{};
};

struct AtomDensity {
  const double* block;  ///< size x size
  int first_function;
  int size;
  double polarisation;  ///< (alpha - beta) / (alpha + beta) in a guess of broken symmetry.
};

/// Writes the diagonal blocks of the starting density.
struct AtomicGuess {
  const AtomDensity* atoms;
  int atom_count;
  Matrix density;
  double share = 1;  ///< Each block is scaled by share + spin * polarisation.
  double spin = 0;
};

struct Coulomb {
  PairSet pairs;
  FitSet fit;
  Level level;
  Matrix density;
  double* projection;          ///< (P|density)
  const double* coefficients;  ///< Of the fitted density.
  Matrix half_fock;
  bool in_floats = false;

  [[nodiscard]] constexpr Interaction with_fit() const {
    return {.gaussians = pairs.gaussians, .aux = fit.aux, .level = level, .in_floats = in_floats};
  }
};

/// Adds the derivatives of tr(D h) - tr(W S) + the Coulomb energy, per atom and direction.
struct IntegralGradient {
  Coulomb coulomb;  ///< Of the full level, with the coefficients that fit its density.
  AuxSet nuclei;
  Matrix energy_weighted_density;
  double* gradient;
  int first_float_order = Interaction::kNoFloats;
};

/// Adds the integral of r times the density that project() last saw at the full level.
struct FirstMoment {
  HermiteSet gaussians;
  double* out;
};

class IntegralKernels {
 public:
  virtual ~IntegralKernels() = default;

  /// Also fills the pairs' Hermite Gaussians and expansions, which must be zero before.
  virtual void one_electron(std::span<const OneElectron> tasks) = 0;
  virtual void metric(std::span<const Metric> tasks) = 0;
  virtual void guess(std::span<const AtomicGuess> tasks) = 0;

  /// From the density to the projection.
  virtual void project(std::span<const Coulomb> tasks) = 0;

  /// From the coefficients to half_fock. Follows project().
  virtual void add_coulomb(std::span<const Coulomb> tasks) = 0;

  virtual void add_gradient(std::span<const IntegralGradient> tasks) = 0;
  virtual void add_first_moment(std::span<const FirstMoment> tasks) = 0;
};

}  // namespace assay::kernels::dft
