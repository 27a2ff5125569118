// A molecule's orbital basis as the kernels see it. All pointers in the DFT interfaces are to device memory.
#pragma once

#include <array>
#include <cstdint>

namespace assay::kernels::dft {

inline constexpr int kMaxOrbitalL = 4;
inline constexpr int kMaxAuxiliaryL = 6;

template <typename Real>
using Vector = std::array<Real, 3>;

/// In bohr.
using Point = Vector<double>;

/// coefficient * C_lm(r) * exp(-exponent r^2), with C_lm the solid harmonics of kernels/math/harmonics.hpp.
template <typename Real>
struct alignas(2 * sizeof(Real)) PrimitiveOf {
  Real exponent;
  Real coefficient;
};
using Primitive = PrimitiveOf<double>;

struct Shell {
  Point centre;
  const Primitive* primitives;  ///< By ascending exponent, so that far from the centre a prefix suffices.
  int primitive_count;
  int l;
  int atom;
  int first_function;
  const PrimitiveOf<float>* rounded_primitives = nullptr;  ///< The same, for the grids.
};

/// A row-major square matrix of `size` rows, padded with zeros to a multiple of 32 in both directions.
struct Matrix {
  static constexpr int kPadding = 32;

  double* data = nullptr;
  int size = 0;

  [[nodiscard]] constexpr int stride() const { return (size + kPadding - 1) / kPadding * kPadding; }
  [[nodiscard]] constexpr std::int64_t elements() const { return std::int64_t{stride()} * stride(); }
  [[nodiscard]] constexpr double& operator()(int row, int column) const {
    return data[std::int64_t{row} * stride() + column];
  }
};

}  // namespace assay::kernels::dft
