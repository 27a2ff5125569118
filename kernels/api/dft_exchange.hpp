// The steps of density-fitted exact exchange. One molecule's share of each fills a GPU, so most take one task.
//
// Three-centre integrals are packed as [mu (mu + 1) / 2 + nu][P] with nu <= mu. Rows of P are padded to a multiple
// of 32.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/api/dft_integrals.hpp"

namespace assay::kernels::dft {

constexpr std::int64_t packed_pairs(std::int64_t functions) { return functions * (functions + 1) / 2; }
constexpr std::int64_t packed_index(int a, int b) { return a > b ? packed_pairs(a) + b : packed_pairs(b) + a; }

/// Writes `rank` rows c_i with density = sum_i c_i^T c_i, by Cholesky's method with pivoting. Surplus rows are zero.
struct DensityFactor {
  Matrix density;
  Matrix rows;
  double* remainder;  ///< Scratch, one per function.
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
  FitFunctions functions;
  CoulombOperator interaction;
  int first;
  int last;
  double* out;
  int stride;
};

/// out[nu][i][P] = sum_mu rows(first_row + i, mu) tensor[mu nu][P], for `count` rows and `width` values of P.
struct HalfTransform {
  const double* tensor;
  int width;
  Matrix rows;
  int first_row;
  int count;
  double* out;
  int out_stride;  ///< From one i to the next.
};

/// Adds H to `half`, where H + H^T = scale * rows * rows^T. There are half.stride() rows of `length`, a multiple of 32.
struct Gram {
  const double* rows;
  int length;
  double scale;
  Matrix half;
};

/// Row-major, with a distance between rows and one between the members of a batch.
template <typename Value>
struct Strided {
  Value* data;
  std::int64_t row_stride;
  std::int64_t batch_stride = 0;
  bool transposed = false;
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
  HermiteSet elements;
  int* rows;  ///< mu * functions + nu
  int functions;
  double* gradient;
};

class ExchangeKernels {
 public:
  virtual ~ExchangeKernels() = default;

  virtual void factor(std::span<const DensityFactor> tasks) = 0;
  virtual void add_three_centre(const ThreeCentre& task) = 0;
  virtual void half_transform(const HalfTransform& task) = 0;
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
