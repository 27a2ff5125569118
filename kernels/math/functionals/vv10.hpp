// The non-local correlation of Vydrov and Van Voorhis (J. Chem. Phys. 133, 244103), over charges q = weight * density:
//   E = sum_i q_i (beta - (3/4) F_i),  F_i = sum_j q_j / (g_i g_j (g_i + g_j)),  g_i = omega_i r_ij^2 + kappa_i,
//   omega = sqrt(C sigma^2 / rho^4 + 4 pi rho / 3),  kappa = (3 pi b / 2) (rho / (9 pi))^(1/6).
// The points that matter are packed, each pair of them is visited once, and the sums become derivatives.
#pragma once

#include "kernels/api/dft_recipe.hpp"
#include "kernels/math/becke.hpp"
#include "kernels/math/functionals/gas.hpp"

namespace assay::kernels::dft::vv10 {

/// Packed points are padded to whole tiles.
inline constexpr int kTilePoints = 256;

/// PySCF's cut.
inline constexpr double kLeastDensity = 1e-8;

/// Sums are kept as integers in this unit, so that the order of their terms changes no bit. They stay far below 2048.
inline constexpr double kSumUnit = 0x1p-52;

template <typename Real>
struct Source {
  std::array<Real, 3> position;
  Real charge;
  Real omega;
  Real kappa;
};

template <typename Real>
using Sums = std::array<Real, 3>;

/// The parts of a pass's scratch.
struct Workspace {
  std::int64_t capacity;
  double* start;

  explicit constexpr Workspace(const Vv10Pass& task)
      : capacity(task.grid.point_count() + kTilePoints), start(task.scratch) {}

  template <typename T>
  [[nodiscard]] ASSAY_INLINE T* column(int index) const {
    return reinterpret_cast<T*>(start + index * capacity);
  }

  [[nodiscard]] ASSAY_INLINE Source<double>* sources() const { return column<Source<double>>(0); }
  /// Sums 0 to 2 are PotentialTerms', and 3 to 5 MotionTerms'.
  [[nodiscard]] ASSAY_INLINE std::int64_t* sums(int index) const { return column<std::int64_t>(6 + index); }
  /// Each grid point's place among the packed ones of its block, or -1.
  [[nodiscard]] ASSAY_INLINE int* places() const { return column<int>(12); }
  [[nodiscard]] ASSAY_INLINE int* block_counts() const { return places() + capacity; }
  /// The packed points before each block, and after the last.
  [[nodiscard]] ASSAY_INLINE int* block_starts() const { return block_counts() + capacity / 2; }

  [[nodiscard]] ASSAY_INLINE double sum(int index, int place) const {
    return kSumUnit * static_cast<double>(sums(index)[place]);
  }
};

ASSAY_INLINE int tile_count(const Vv10Pass& task) {
  return (Workspace(task).block_starts()[task.grid.block_count] + kTilePoints - 1) / kTilePoints;
}

/// Leaving out a charge q moves the energy by less than beta q, about q / 200.
ASSAY_INLINE bool matters(const Vv10Pass& task, std::int64_t index) {
  const double density = task.fields[index].scalar;
  const double least_charge = task.level == Level::kFull ? 1e-11 : 1e-9;
  return density >= kLeastDensity && std::fabs(task.grid.weights[index]) * density >= least_charge;
}

ASSAY_INLINE void count_block(const Vv10Pass& task, std::int64_t block) {
  const Workspace space(task);
  int count = 0;
  for (std::int64_t index = block * kBlockPoints; index < (block + 1) * kBlockPoints; ++index) {
    space.places()[index] = matters(task, index) ? count++ : -1;
  }
  space.block_counts()[block] = count;
}

/// For `block` from 0 to the number of blocks.
ASSAY_INLINE void find_block_start(const Vv10Pass& task, std::int64_t block) {
  const Workspace space(task);
  int start = 0;
  for (std::int64_t earlier = 0; earlier < block; ++earlier) start += space.block_counts()[earlier];
  space.block_starts()[block] = start;
}

/// Negative for a point that is left out.
ASSAY_INLINE int packed_place(const Workspace& space, std::int64_t index) {
  const int place = space.places()[index];
  return place < 0 ? place : space.block_starts()[index / kBlockPoints] + place;
}

struct LocalResponse {
  xc::Dual<2> omega;  ///< With its derivatives by the density and sigma.
  double kappa;
};

ASSAY_INLINE LocalResponse local_response(const Vv10Parameters& parameters, const Field& field) {
  const auto density = xc::Dual<2>::variable(field.scalar, 0);
  const auto sigma = xc::Dual<2>::variable(dot(field.vector, field.vector), 1);
  return {sqrt(parameters.c * square(sigma / square(density)) + (4 * xc::kPi / 3) * density),
          1.5 * xc::kPi * parameters.b * std::sqrt(std::cbrt(field.scalar / (9 * xc::kPi)))};
}

/// Relative to the first nucleus. For single precision, on a lattice of 2^-20 bohr, where nearby points have exact
/// differences from any origin: a pair's term then does not depend on how the points fall into tiles.
template <typename Real>
ASSAY_INLINE Point source_position(const Grid& grid, std::int64_t index) {
  const GridBlock block = grid.blocks[index / kBlockPoints];
  Point position = point_from(grid, block, point_offset(block, static_cast<int>(index % kBlockPoints)), 0);
  if constexpr (sizeof(Real) < sizeof(double)) {
    for (double& x : position) x = std::rint(x * 0x1p20) * 0x1p-20;
  }
  return position;
}

/// For `index` below the workspace's capacity. Those beyond the grid pad the last tile.
template <typename Real>
ASSAY_INLINE void pack_point(const Vv10Parameters& parameters, const Vv10Pass& task, std::int64_t index) {
  const Workspace space(task);
  for (int n = 0; n < 6; ++n) space.sums(n)[index] = 0;
  if (const std::int64_t beyond = index - task.grid.point_count(); beyond >= 0) {
    space.sources()[space.block_starts()[task.grid.block_count] + beyond] = {{}, 0, 1, 1};
  } else if (const int place = packed_place(space, index); place >= 0) {
    const Field field = task.fields[index];
    const LocalResponse response = local_response(parameters, field);
    space.sources()[place] = {source_position<Real>(task.grid, index),
                              static_cast<Real>(task.grid.weights[index] * field.scalar),
                              static_cast<Real>(response.omega.value), static_cast<Real>(response.kappa)};
  }
}

ASSAY_INLINE double reciprocal(double x) { return 1 / x; }

ASSAY_INLINE float reciprocal(float x) {
#ifdef __CUDA_ARCH__
  float y;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
#else
  return 1 / x;
#endif
}

/// phi = 1 / (g_i g_j (g_i + g_j)), whose derivative by g_i is -phi^2 slope_i.
template <typename Real>
struct Pair {
  Real x, y, z, r2, phi, slope_i, slope_j;

  ASSAY_INLINE Pair(const Source<Real>& i, const Source<Real>& j)
      : x(i.position[0] - j.position[0]),
        y(i.position[1] - j.position[1]),
        z(i.position[2] - j.position[2]),
        r2(x * x + y * y + z * z) {
    const Real g_i = i.omega * r2 + i.kappa;
    const Real g_j = j.omega * r2 + j.kappa;
    const Real sum = g_i + g_j;
    const Real product = g_i * g_j;
    phi = reciprocal(product * sum);
    slope_i = g_j * sum + product;
    slope_j = g_i * sum + product;
  }
};

/// F, and minus its derivatives by the point's own kappa and omega.
struct PotentialTerms {
  static constexpr int kFirstSum = 0;

  template <typename Real>
  static ASSAY_INLINE void add(const Source<Real>& i, const Source<Real>& j, Sums<Real>& of_i, Sums<Real>& of_j) {
    const Pair<Real> pair(i, j);
    const Real phi2 = pair.phi * pair.phi;
    const Real phi2_r2 = phi2 * pair.r2;
    const Real on_i = j.charge * pair.slope_i;
    const Real on_j = i.charge * pair.slope_j;
    of_i = {of_i[0] + j.charge * pair.phi, of_i[1] + on_i * phi2, of_i[2] + on_i * phi2_r2};
    of_j = {of_j[0] + i.charge * pair.phi, of_j[1] + on_j * phi2, of_j[2] + on_j * phi2_r2};
  }
};

/// Minus half the derivative of F by the point's own position.
struct MotionTerms {
  static constexpr int kFirstSum = 3;

  template <typename Real>
  static ASSAY_INLINE void add(const Source<Real>& i, const Source<Real>& j, Sums<Real>& of_i, Sums<Real>& of_j) {
    const Pair<Real> pair(i, j);
    const Real by_r2 = pair.phi * pair.phi * (i.omega * pair.slope_i + j.omega * pair.slope_j);
    const Real on_i = j.charge * by_r2;
    const Real on_j = i.charge * by_r2;
    of_i = {of_i[0] + on_i * pair.x, of_i[1] + on_i * pair.y, of_i[2] + on_i * pair.z};
    of_j = {of_j[0] - on_j * pair.x, of_j[1] - on_j * pair.y, of_j[2] - on_j * pair.z};
  }
};

/// Gives a block's atom the derivative of the energy by the positions of its points.
ASSAY_INLINE void add_motion(const Vv10Pass& task, std::int64_t block) {
  const Workspace space(task);
  for (int axis = 0; axis < 3; ++axis) {
    double sum = 0;
    for (int place = space.block_starts()[block]; place < space.block_starts()[block + 1]; ++place) {
      sum += space.sources()[place].charge * space.sum(MotionTerms::kFirstSum + axis, place);
    }
    add_exact<Resolution::kGradient>(task.gradient[3 * task.grid.blocks[block].atom + axis], 3 * sum);
  }
}

ASSAY_INLINE void finish_point(const Vv10Parameters& parameters, const Vv10Pass& task, std::int64_t index) {
  const Workspace space(task);
  const int place = packed_place(space, index);
  if (place < 0 || task.fields[index].scalar < kLeastDensity / 2) {
    task.fields[index] = {};
    task.energy_density[index] = 0;
    return;
  }
  const Field in = task.fields[index];
  const double weight = task.grid.weights[index];
  const double charge = weight * in.scalar;
  const auto [omega, kappa] = local_response(parameters, in);
  const double root = std::sqrt(std::sqrt(3 / (parameters.b * parameters.b)));
  const double beta = root * root * root / 32;
  const double f = space.sum(0, place);
  const double by_charge = beta - 1.5 * f;
  const double by_kappa = 1.5 * space.sum(1, place);  // Per charge, as is the next.
  const double by_omega = 1.5 * space.sum(2, place);

  const double factor = 2 * charge * by_omega * omega.slopes[1];
  task.fields[index] = {weight * (by_charge + by_kappa * kappa / 6) + charge * by_omega * omega.slopes[0],
                        {factor * in.vector[0], factor * in.vector[1], factor * in.vector[2]}};

  // Undoes the rounding of the source to first order, which keeps the energy smooth in the density.
  const Source<double>& rounded = space.sources()[place];
  const double per_charge = beta - 0.75 * f * (2 - rounded.charge / charge) + by_kappa * (kappa - rounded.kappa) +
                            by_omega * (omega.value - rounded.omega);
  task.energy_density[index] = in.scalar * (task.gradient == nullptr ? per_charge : by_charge);
}

}  // namespace assay::kernels::dft::vv10
