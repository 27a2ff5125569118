// Exchange and correlation on the grids of many molecules at once.
//
// A grid is cut into compact blocks of one atom's points. Each block lists the shells that matter on it, in chunks
// that fit on chip. Orbital values are never stored: each pass computes them again.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "kernels/api/dft_basis.hpp"

namespace assay::kernels::dft {

inline constexpr int kBlockPoints = 128;
inline constexpr int kChunkFunctions = 128;

/// Shared by all atoms of an element. Unused places repeat a point with weight 0.
struct BlockPoints {
  std::array<std::array<double, kBlockPoints>, 3> offsets;
  std::array<double, kBlockPoints> weights;
};

struct GridBlock {
  const BlockPoints* points;
  int atom;
};

struct alignas(4) ChunkShell {
  std::uint16_t shell;
  std::uint8_t primitive_count;
  std::uint8_t row;  ///< Of its first function, within the chunk.
};

struct alignas(16) Chunk {
  int chunk_count;  ///< Of the block, in its first chunk.
  int shell_count;
  int function_count;
  std::array<ChunkShell, kChunkFunctions> shells;
  std::array<std::uint16_t, kChunkFunctions> functions;  ///< Padded with zeros.
};

/// Enough for any block.
constexpr int chunks_per_block(int functions) { return functions / (kChunkFunctions - 2 * kMaxOrbitalL) + 1; }

/// Entry (A, B) of Becke's partition. The diagonal is {0, -1}, which makes its cell function 1.
struct alignas(16) CellBoundary {
  double inverse_distance;
  double size_adjustment;
};

struct Grid {
  const Shell* shells = nullptr;
  const int* first_shells = nullptr;  ///< Of each atom, and then the number of all.
  const Point* nuclei = nullptr;
  const CellBoundary* boundaries = nullptr;
  const std::uint16_t* neighbours = nullptr;  ///< For each atom all atoms, from itself to the farthest.
  const GridBlock* blocks = nullptr;
  Chunk* chunks = nullptr;
  double* weights = nullptr;
  int shell_count = 0;
  int atom_count = 0;
  int block_count = 0;
  int chunk_stride = 0;

  [[nodiscard]] constexpr std::int64_t point_count() const { return std::int64_t{block_count} * kBlockPoints; }
  [[nodiscard]] constexpr Chunk* chunks_of(int block) const { return chunks + std::int64_t{block} * chunk_stride; }
  [[nodiscard]] constexpr Grid with(Chunk* other_chunks) const {
    Grid other = *this;
    other.chunks = other_chunks;
    return other;
  }
};

/// One spin channel at one point: first the density and its gradient, then the weighted derivatives of the energy by
/// them.
template <typename Real>
struct alignas(16) FieldOf {
  Real scalar;
  Vector<Real> vector;
};
using Field = FieldOf<double>;

/// One choice of the primitives that matter on each block.
struct Screening {
  double threshold = 0;     ///< A primitive is left out of a block where it would move a matrix element by less.
  Chunk* chunks = nullptr;  ///< As in Grid.
  std::uint8_t* kept_primitives = nullptr;  ///< Scratch, one per block and shell.
};

/// Fills the weights and the chunks.
struct GridSetup {
  Grid grid;
  Field* fields;  ///< Scratch, one per point.
  Screening tight;
  Screening loose;  ///< Unless it has no chunks.
};

struct GridPass {
  Grid grid;
  Matrix density;
  Field* fields;
  double* tau;  ///< Like the fields, for (1/2) sum_mu,nu D grad phi_mu . grad phi_nu. Null if it is not needed.
  Matrix half_fock;
  Matrix orbitals{};  ///< Rows c_i with density = sum_i c_i^T c_i, from which a backend may take it where that pays.
  int orbital_count = 0;  ///< Zero if they are not known.
  bool precise = true;    ///< If not, a backend may compute in single precision.
};

/// out = a + b at each point. `b` may be null, and `out` may be `a`.
struct FieldSum {
  Field* out;
  const Field* a;
  const Field* b;
  std::int64_t count;
};

/// The integral of one channel's density, while the fields hold that.
struct ElectronCount {
  const Field* fields;
  const double* weights;
  std::int64_t points;
  double* out;
};

/// The gradient through the orbitals, once the fields hold the derivatives of the energy.
struct GridGradient {
  GridPass pass;
  double* gradient;
  bool points_move;  ///< With their atoms.
};

/// The gradient through the weights.
struct WeightGradient {
  static constexpr int kPointsPerItem = 16;

  Grid grid;
  const double* energy_density;  ///< The derivative of the energy by each weight.
  double* gradient;
  double* scratch;

  static constexpr std::int64_t scratch_size(const Grid& grid) {
    return grid.point_count() / kPointsPerItem * 4 * grid.atom_count;
  }
};

class GridKernels {
 public:
  virtual ~GridKernels() = default;

  virtual void set_up(std::span<const GridSetup> tasks) = 0;
  virtual void evaluate_density(std::span<const GridPass> tasks) = 0;
  virtual void count_electrons(std::span<const ElectronCount> tasks) = 0;
  virtual void add_fields(std::span<const FieldSum> tasks) = 0;
  virtual void add_potential(std::span<const GridPass> tasks) = 0;
  virtual void add_gradient(std::span<const GridGradient> tasks) = 0;
  virtual void add_weight_gradient(std::span<const WeightGradient> tasks) = 0;
};

}  // namespace assay::kernels::dft
