// What acts on a molecule from outside: a uniform electric field, and the charges on the surface of a solvent's cavity.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "kernels/api/dft_integrals.hpp"
#include "kernels/api/dft_matrices.hpp"
#include "kernels/api/stream.hpp"

namespace assay::kernels::dft {

/// An electron at r has the energy offset + slope . r.
struct LinearPotential {
  Point slope;
  double offset = 0;
};

/// Adds H to `half`, where H + H^T is the matrix of the potential.
struct FieldMatrix {
  PairSet pairs;
  LinearPotential potential;
  Matrix half;
};

struct FieldGradient {
  PairSet pairs;
  LinearPotential potential;
  Matrix density;
  double* gradient;
};

/// A Gaussian unit charge on the cavity.
struct SurfacePoint {
  Point position;
  Point normal;
  double width;              ///< 1 / exponent.
  double area;               ///< A_i
  double self_interaction;   ///< S_ii
  double self_double_layer;  ///< D_ii
  int atom;
};

/// Points of other spheres fade in between the inner radius and that plus the switching width.
struct CavitySphere {
  Point centre;
  double inner_radius;
  double switching_width;  ///< 0 for an atom without a sphere.
  double nuclear_charge;
};

/// S_ij is the Coulomb energy of two points, D_ij its derivative along the normal of j, and M = 1 - layer_factor D A.
struct Cavity {
  const SurfacePoint* points = nullptr;
  const CavitySphere* spheres = nullptr;
  int point_count = 0;
  int atom_count = 0;
  double layer_factor = 0;
  double extent = 0;          ///< The distance of the farthest point from the first sphere's centre.
  double* sources = nullptr;  ///< Scratch of kSourceSize for each point.

  static constexpr int kSourceSize = 12;
};

/// Writes the potential of the nuclei at each point.
struct NuclearPotential {
  Cavity cavity;
  double* out;
};

enum class CavityMatrix : std::uint8_t { kInteraction, kDoubleLayer, kTransposedDoubleLayer };  ///< S, M and M^T.

/// Improves x until matrix x = b. If that fails, x is NaN, so that no result comes of such a cavity.
struct CavitySolve {
  static constexpr int kKeptDirections = 24;

  Cavity cavity;
  int sides;  ///< 1, or for S also 2. The vectors of the second follow those of the first.
  const double* b;
  double* x;
  double* residual;       ///< Receives b - matrix x.
  double tolerance;       ///< For the norm of the residual over that of b.
  bool precise_residual;  ///< If not, it need only be good to the tolerance.
  double* scratch;

  static constexpr std::int64_t scratch_size(int points) {
    return (2 + 2 * kKeptDirections) * (points + std::int64_t{2});
  }
};

/// out = the sum of the terms, which are vectors here.
struct VectorSum {
  double* out;
  int count;
  std::array<Term, 3> terms;  ///< Up to the first without values.
};

/// The derivatives of coefficients . (P|density), where the fit consists of charges with one place each in
/// `on_charges`.
struct ChargeGradient {
  Coulomb coulomb;
  double* on_charges;
  double* on_atoms;
  int first_float_order = Interaction::kNoFloats;
};

/// Adds the derivatives of -charges . (nuclear potential) - solved . S response / 2 - layer_weight left . M right.
/// Also moves `on_points` to their atoms, and clears it.
struct CavityGradient {
  Cavity cavity;
  const double* charges;
  const double* solved;
  const double* response;
  double layer_weight;  ///< If 0, the next two are not read.
  const double* left;
  const double* right;
  double* on_points;
  double* gradient;
};

class EnvironmentKernels {
 public:
  virtual ~EnvironmentKernels() = default;

  /// These two overwrite the potentials of the pairs' Hermite Gaussians.
  virtual void add_field(std::span<const FieldMatrix> tasks) = 0;
  virtual void add_field_gradient(std::span<const FieldGradient> tasks) = 0;

  virtual void nuclear_potential(std::span<const NuclearPotential> tasks) = 0;

  /// Waits for the device.
  virtual void solve(CavityMatrix matrix, std::span<const CavitySolve> tasks) = 0;

  virtual void sum(std::span<const VectorSum> tasks) = 0;
  virtual void add_charge_gradient(std::span<const ChargeGradient> tasks) = 0;
  virtual void add_cavity_gradient(std::span<const CavityGradient> tasks) = 0;
};

namespace on_cpu {
std::unique_ptr<EnvironmentKernels> make_environment_kernels();
}

namespace on_cuda {
std::unique_ptr<EnvironmentKernels> make_environment_kernels(Stream& stream);
}

}  // namespace assay::kernels::dft
