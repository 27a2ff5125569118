// Effective core potentials, U = U_local(r) + sum_l U_l(r) sum_m |Y_lm><Y_lm| round an atom: matrix and gradient.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>

#include "kernels/api/dft_basis.hpp"
#include "kernels/api/stream.hpp"

namespace assay::kernels::dft {

inline constexpr int kMaxProjectorL = 5;

/// One element's potential.
struct CorePotential {
  const Primitive* local;  ///< U_local as a sum of Gaussians.
  const double* radii;     ///< The nodes of a radial quadrature.
  const double* weights;   ///< For each l and node: 4 pi (2l + 1) r^2 U_l(r) dr.
  int local_count;
  int points;
  int projectors;  ///< The highest l, plus one.

  /// A shell's projection on l and its gradient are sums of this many products of a radial and an angular factor.
  static constexpr int products(int shell_l, int l) { return std::min(shell_l, l) + 2; }

  /// The doubles that the factors of a shell's projections on 0 to l - 1 take.
  [[nodiscard]] constexpr int table_size(int shell_l, int l) const {
    int size = 0;
    for (int k = 0; k < l; ++k) size += products(shell_l, k) * (points + 4 * (2 * shell_l + 1) * (2 * k + 1));
    return size;
  }
};

struct CoreSite {
  Point centre;
  CorePotential potential;
  int atom;
};

/// The atoms of one molecule that have a core potential. Most molecules have none.
struct CoreSites {
  static constexpr std::int64_t kOutOfReach = -1;

  const CoreSite* sites = nullptr;
  const Shell* shells = nullptr;
  const std::int64_t* table_offsets = nullptr;  ///< For each site and shell: where in `tables`, or kOutOfReach.
  double* tables = nullptr;                     ///< Scratch.
  int site_count = 0;
  int shell_count = 0;
  int most_points = 0;
};

/// Adds H to `half`, where H + H^T is the matrix of the potentials.
struct CoreMatrix {
  CoreSites sites;
  Matrix half;
};

/// Adds the derivatives of tr(density U) to `gradient`, three per atom, with add_exact<Resolution::kGradient>.
struct CoreGradient {
  CoreSites sites;
  Matrix density;  ///< Symmetric, of both spins.
  double* gradient;
};

class CorePotentialKernels {
 public:
  virtual ~CorePotentialKernels() = default;

  virtual void add_matrices(std::span<const CoreMatrix> tasks) = 0;
  virtual void add_gradients(std::span<const CoreGradient> tasks) = 0;
};

namespace on_cpu {
std::unique_ptr<CorePotentialKernels> make_core_potential_kernels();
}

namespace on_cuda {
std::unique_ptr<CorePotentialKernels> make_core_potential_kernels(Stream& stream);
}

}  // namespace assay::kernels::dft
