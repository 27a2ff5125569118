// Dense algebra on many matrices of different sizes at once. The tasks of one call must not depend on each other.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "kernels/api/dft_basis.hpp"

namespace assay::kernels::dft {

enum class Symmetry : std::uint8_t {
  kNone,
  kSymmetric,   ///< The result is known to be: half of it is computed and mirrored.
  kCommutator,  ///< The product less its transpose is wanted.
};

/// out = scale * a * b^T.
struct Product {
  Matrix out;
  const double* a;
  const double* b;
  double scale = 1;
  Symmetry symmetry = Symmetry::kNone;
};

struct Term {
  const double* matrix = nullptr;
  double factor = 0;
  bool transposed = false;
};

/// out = the sum of the terms, plus `shift` on the first `shifted` diagonal elements. `out` may be an untransposed
/// term.
struct Combination {
  static constexpr int kMaxTerms = 16;

  Matrix out;
  std::array<Term, kMaxTerms> terms{};  ///< Up to the first without a matrix.
  double shift = 0;
  int shifted = 0;
};

struct DotProduct {
  double* out;
  const double* a;
  const double* b;
  std::int64_t count;  ///< Even; the arrays are aligned to 16 bytes.
};

/// Replaces A = L L^T, of which the lower triangle is read, by the upper triangular L^-T.
struct InverseCholesky {
  static constexpr int kScratch = 64 * 64;

  Matrix matrix;
  double* scratch;
  double* failed;  ///< Set to 1 unless A is positive definite, and otherwise left alone.
};

/// half = U^T in and out = U half: with U = L^-T, out = A^-1 in. The vectors are padded like the matrix.
struct FactoredSolve {
  Matrix factor;
  bool upper_triangular;
  const double* in;
  double* half;
  double* out;
};

/// Iterates on a symmetric matrix with products alone; see kernels/math/purification.hpp.
struct Purification {
  enum class Goal : std::uint8_t {
    kLowestEigenvectors,   ///< The projector on the `count` lowest of them.
    kDominantEigenvector,  ///< Of a positive semi-definite matrix: the projector on it, or a mean of equal ones.
  };

  static constexpr double kAnywhere = 1e100;
  static constexpr int kAnyCount = -1;  ///< The eigenvalues below `gap_range`, which must then be narrow.

  Goal goal;
  Matrix matrix;     ///< Replaced by the result.
  double* scratch;   ///< Another matrix.
  double* progress;  ///< progress_size() values.
  int rank;          ///< Rows and columns beyond this are zero and stay so.
  int count;

  /// Where the gap is expected. A narrow range saves steps, and a wrong one makes the task fail.
  std::array<double, 2> gap_range = {-kAnywhere, kAnywhere};

  double tolerance = 1e-8;  ///< The result's error is about its square.

  /// On the host. Unless null, a task that succeeds may leave here a range that lies within the gap.
  std::optional<std::array<double, 2>>* found_gap = nullptr;

  static constexpr int progress_size(int size) { return 8 + 2 * (size / 64 + 1) * (size / 64 + 2); }
};

class MatrixKernels {
 public:
  virtual ~MatrixKernels() = default;

  virtual void multiply(std::span<const Product> tasks) = 0;
  virtual void combine(std::span<const Combination> tasks) = 0;
  virtual void dot(std::span<const DotProduct> tasks) = 0;
  virtual void invert_cholesky(std::span<const InverseCholesky> tasks) = 0;
  virtual void solve(std::span<const FactoredSolve> tasks) = 0;

  /// Waits for the device. False for a task whose spectrum has no gap at `count`, or has it out of range; its matrix is
  /// then lost.
  virtual std::vector<bool> purify(std::span<const Purification> tasks) = 0;

  /// Replaces the leading `rank` rows, read from the lower triangle, by the eigenvectors, and returns the eigenvalues
  /// in ascending order. Waits for the device: this is the slow path, for one matrix. Empty if the solver fails.
  virtual std::vector<double> diagonalise(Matrix matrix, int rank) = 0;

  virtual void transpose(Matrix matrix) = 0;

  /// `factors` is on the host.
  virtual void scale_rows(Matrix matrix, std::span<const double> factors) = 0;
};

}  // namespace assay::kernels::dft
