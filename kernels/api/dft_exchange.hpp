// The steps of density-fitted exact exchange. One molecule's share of each fills a GPU, so most take one task.
//
// A three-centre tensor has a row of auxiliary functions P for each pair of functions in a PairPattern. Widths and
// strides along P are multiples of 32.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <stdexcept>

#include "kernels/api/dft_integrals.hpp"

namespace assay::kernels::dft {

/// A function that overlaps with those of a shell, and the row of its pair with the first of them.
struct alignas(8) Partner {
  int function;
  int row;
};

/// One function's partners, in ascending order. The functions of a shell share one list.
struct alignas(8) PartnerList {
  std::int64_t first;  ///< In PairPattern::partners.
  int count;
  int own;        ///< Where the function's own shell begins in the list.
  int lower;      ///< Where it ends.
  int component;  ///< The function's place in its shell.

  /// The row of the function's pair with its k-th partner.
  [[nodiscard]] constexpr int row_of(int k, Partner partner) const {
    return partner.row + component * (k < lower ? lower : 1);
  }
};

/// The pairs of shells whose products matter. Each function has consecutive rows for its `lower` partners.
struct PairPattern {
  const PartnerList* lists = nullptr;
  const Partner* partners = nullptr;
  const int* first_rows = nullptr;  ///< For each pair of primitives, the row of its first pair of functions.
  std::array<int, kMaxHermiteOrder + 1> pair_counts{};  ///< The leading pairs of primitives of each order that count.
  int functions = 0;
  int most_partners = 0;
  std::int64_t rows = 0;
};

/// Row-major, with a distance between rows and one between the members of a batch.
template <typename Value>
struct Strided {
  Value* data;
  std::int64_t row_stride;
  std::int64_t batch_stride = 0;
  bool transposed = false;

  [[nodiscard]] constexpr Strided<const Value> as_input() const { return {data, row_stride, batch_stride, transposed}; }
};

/// Consecutive orbitals, in both layouts.
struct OrbitalBlock {
  Matrix rows;     ///< [orbital][function]
  Matrix columns;  ///< [function][orbital]
  int first;       ///< Even.
  int count;
};

/// Writes `rank` rows c_i with density = sum_i c_i^T c_i, by Cholesky's method with pivoting. Surplus rows are zero.
struct DensityFactor {
  Matrix density;
  Matrix rows;
  double* scratch;  ///< Three rows of a matrix.
  int rank;
};

/// Each auxiliary function on its own: its auxiliary primitives, with the multipoles that they carry at a coefficient
/// of 1.
struct FitFunctions {
  const AuxRun* runs = nullptr;
  const AuxPrimitive* primitives = nullptr;
  const double* multipoles = nullptr;
  AuxSet::Ranges ranges{};
};

/// Adds (mu nu|P), for P from `first` to `last`, to columns 0 and up of `out`.
struct ThreeCentre {
  PairSet pairs;
  PairPattern pattern;
  FitFunctions functions;
  CoulombOperator interaction;
  int first;
  int last;
  double* out;
  int stride;
};

/// out[i][nu][P] = sum_mu c_i,mu tensor[mu nu][P], for `width` values of P.
struct HalfTransform {
  PairPattern pattern;
  OrbitalBlock orbitals;
  Strided<const double> tensor;
  Strided<double> out;
  int width;
};

/// tensor[mu nu][P] = the part of sum_i c_i,mu in[i][nu][P] that is symmetric in mu and nu. The pairs within one shell
/// are left unsymmetric, since their products of functions do not tell the two orders apart.
struct PairTransform {
  PairPattern pattern;
  OrbitalBlock orbitals;
  Strided<const double> in;
  Strided<double> tensor;
  int width;
  bool symmetric;  ///< The sum is known to be, which halves the work.
};

/// Adds scale * sum_i a[i] b[i]^T to the leading `columns` of `out`, so that the order of such additions is immaterial.
/// If a and b are the same, it adds a lower triangle H instead, of which H + H^T is that sum.
struct Gram {
  Strided<const double> a;
  Strided<const double> b;
  int batch;
  int length;  ///< Of the rows, a multiple of 32.
  double scale;
  Matrix out;
  int columns;

  [[nodiscard]] constexpr bool symmetric() const { return a.data == b.data; }
};

/// out (rows x columns) = scale * a * b + keep * out, `batch` times.
struct GeneralProduct {
  Strided<double> out;
  Strided<const double> a;
  Strided<const double> b;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  double scale = 1;
  double keep = 0;
  int batch = 1;
  bool triangular = false;  ///< As it is stored, b is zero below its diagonal.

  /// What the GPU's kernel needs. The CPU backend insists on it too, so that its tests find a caller's mistake.
  void require_valid() const {
    const auto aligned = [](const auto& operand) {
      return std::bit_cast<std::uintptr_t>(operand.data) % 16 == 0 &&
             (operand.row_stride | operand.batch_stride) % 2 == 0;
    };
    if (!aligned(out) || !aligned(a) || !aligned(b))
      throw std::logic_error("a product's rows must begin at multiples of 16 bytes");
    if (a.transposed && b.transposed) throw std::logic_error("only one operand of a product may be transposed");
    if (triangular && (depth != columns || columns % Matrix::kPadding != 0))
      throw std::logic_error("a triangular factor must be square and padded");
  }
};

/// Turns each row of coefficients into a row of the auxiliary primitives' multipoles.
struct SpreadRows {
  FitSet fit;
  const double* coefficients;
  int coefficient_stride;
  double* multipoles;
  int multipole_stride;
  std::int64_t rows;
};

/// The gradient of exchange needs one Hermite Gaussian for each pair of primitives and element (mu, nu) of its block,
/// since each element sees its own fitted density.
struct ElementGaussians {
  PairSet pairs;
  PairPattern pattern;
  HermiteSet elements;
  int* rows;  ///< Of the pattern.
  double* gradient;
};

/// A HalfTransform of a whole rounded tensor and the symmetric Gram of its result, for many molecules at once.
struct RoundedExchange {
  PairPattern pattern;
  const float* tensor;
  int stride;
  int width;        ///< The leading columns, which are used.
  Matrix orbitals;  ///< [function][orbital]
  int count;        ///< Of the orbitals.
  float* work;
  double scale;
  Matrix out;

  [[nodiscard]] constexpr std::int64_t coefficient_count() const {
    return (std::int64_t{pattern.functions} + 1) * Matrix{nullptr, count}.stride();
  }
  [[nodiscard]] constexpr std::int64_t work_size() const {
    return coefficient_count() + std::int64_t{count} * pattern.functions * width;
  }
};

class RoundedExchangeKernels {
 public:
  virtual ~RoundedExchangeKernels() = default;

  /// Makes a product without transposes, and also writes its leading `width` columns to `rounded`, in single precision
  /// and the backend's own layout.
  virtual void multiply(const GeneralProduct& task, float* rounded, int width) = 0;

  virtual void add_matrices(std::span<const RoundedExchange> tasks) = 0;
};

class ExchangeKernels {
 public:
  virtual ~ExchangeKernels() = default;

  virtual void factor(std::span<const DensityFactor> tasks) = 0;
  virtual void add_three_centre(const ThreeCentre& task) = 0;
  virtual void half_transform(const HalfTransform& task) = 0;
  virtual void pair_transform(const PairTransform& task) = 0;
  virtual void add_gram(const Gram& task) = 0;
  virtual void multiply(const GeneralProduct& task) = 0;
  virtual void spread(const SpreadRows& task) = 0;

  /// Fills the element Hermite Gaussians and their rows, and clears their potentials.
  virtual void place_elements(std::span<const ElementGaussians> tasks) = 0;

  /// Adds to the Hermite Gaussians' potentials, to one order more than their own, and adds their gradient on the
  /// auxiliary primitives.
  virtual void add_interaction_gradient(const Interaction& task) = 0;

  /// Adds the gradient by the pairs' own centres, from the elements' potentials.
  virtual void add_element_gradient(std::span<const ElementGaussians> tasks) = 0;
};

}  // namespace assay::kernels::dft
