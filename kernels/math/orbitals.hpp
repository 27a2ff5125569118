// The functions phi_m = C_lm(r) R(r^2) of one shell at one point, in the contractions that the grid passes need.
// Arrays of functions are reached as data[m * stride].
#pragma once

#include "kernels/api/dft_grid.hpp"
#include "kernels/math/elementary.hpp"
#include "kernels/math/harmonics.hpp"

namespace assay::kernels::dft {

/// grad R = slope * r, and grad slope = curvature * r. What a caller does not use is never computed.
template <typename Real>
struct RadialOf {
  Real value = kEmptySum;
  Real slope = kEmptySum;
  Real curvature = kEmptySum;

  ASSAY_INLINE void add(const PrimitiveOf<Real>& primitive, Real r2) {
    const Real term = primitive.coefficient * gaussian(primitive.exponent, r2);
    const Real rate = -2 * primitive.exponent;
    value += term;
    slope += rate * term;
    curvature += rate * (rate * term);
  }
};
using Radial = RadialOf<double>;

/// At several points, which share the loads and fill each other's waits.
template <typename Real, std::size_t kCount>
ASSAY_INLINE std::array<RadialOf<Real>, kCount> radial_parts(const PrimitiveOf<Real>* primitives, int count,
                                                             const std::array<Vector<Real>, kCount>& r) {
  std::array<RadialOf<Real>, kCount> radials;
  const auto add = [&](const PrimitiveOf<Real>& primitive) {
    ASSAY_UNROLL
    for (std::size_t n = 0; n < kCount; ++n) radials[n].add(primitive, dot(r[n], r[n]));
  };
  add(read_only(primitives));
  ASSAY_NO_UNROLL
  for (int k = 1; k < count; ++k) add(read_only(primitives + k));
  return radials;
}

/// sum_m weights[m] times a derivative of C_lm.
template <int kL, int kX, int kY, int kZ, typename Real>
ASSAY_INLINE Real harmonic_sum(const Vector<Real>& r, const Real* weights, int stride) {
  Real sum = kEmptySum;
  for_each_harmonic_term<kL, kX, kY, kZ>(r,
                                         [&](int m, Real term) { sum += weights[std::ptrdiff_t{m} * stride] * term; });
  return sum;
}

template <int kL, typename Real>
ASSAY_INLINE Vector<Real> harmonic_gradient(const Vector<Real>& r, const Real* weights, int stride) {
  return {harmonic_sum<kL, 1, 0, 0>(r, weights, stride), harmonic_sum<kL, 0, 1, 0>(r, weights, stride),
          harmonic_sum<kL, 0, 0, 1>(r, weights, stride)};
}

/// out_m = scalar * C_lm + vector . grad C_lm; without kWithGradient the vector is ignored.
template <int kL, bool kWithGradient, typename Real>
ASSAY_INLINE void store_harmonics(const Vector<Real>& r, Real scalar, const Vector<Real>& vector, Real* out,
                                  int stride) {
  Real sums[2 * kL + 1];
  ASSAY_UNROLL
  for (Real& sum : sums) sum = kEmptySum;
  for_each_harmonic_term<kL, 0, 0, 0>(r, [&](int m, Real term) { sums[m] += term; });
  ASSAY_UNROLL
  for (Real& sum : sums) sum *= scalar;
  if constexpr (kWithGradient) {
    for_each_harmonic_term<kL, 1, 0, 0>(r, [&](int m, Real term) { sums[m] += vector[0] * term; });
    for_each_harmonic_term<kL, 0, 1, 0>(r, [&](int m, Real term) { sums[m] += vector[1] * term; });
    for_each_harmonic_term<kL, 0, 0, 1>(r, [&](int m, Real term) { sums[m] += vector[2] * term; });
  }
  ASSAY_UNROLL
  for (int m = 0; m <= 2 * kL; ++m) out[std::ptrdiff_t{m} * stride] = sums[m];
}

template <int kL, typename Real>
ASSAY_INLINE void store_values(const Vector<Real>& r, const RadialOf<Real>& radial, Real* out, int stride) {
  store_harmonics<kL, false>(r, radial.value, r, out, stride);
}

/// out_m = field.scalar * phi_m + field.vector . grad phi_m
template <int kL, typename Real>
ASSAY_INLINE void store_weighted(const Vector<Real>& r, const RadialOf<Real>& radial, const FieldOf<Real>& field,
                                 Real* out, int stride) {
  const Vector<Real>& v = field.vector;
  store_harmonics<kL, true>(r, field.scalar * radial.value + radial.slope * dot(v, r),
                            {radial.value * v[0], radial.value * v[1], radial.value * v[2]}, out, stride);
}

/// The field for which store_weighted() gives `scale` times the derivative along an axis.
template <typename Real>
ASSAY_INLINE FieldOf<Real> along_axis(int axis, Real scale) {
  return {0, {axis == 0 ? scale : 0, axis == 1 ? scale : 0, axis == 2 ? scale : 0}};
}

ASSAY_INLINE void sum_fields(const FieldSum& task, std::int64_t point) {
  const Field a = task.a[point];
  const Field b = task.b == nullptr ? Field{} : task.b[point];
  task.out[point] = {a.scalar + b.scalar,
                     {a.vector[0] + b.vector[0], a.vector[1] + b.vector[1], a.vector[2] + b.vector[2]}};
}

/// Adds sum_m weights[m] phi_m and its gradient. With weights = D phi, these are the density and half its gradient.
template <int kL, typename Real>
ASSAY_INLINE void add_contracted(const Vector<Real>& r, const RadialOf<Real>& radial, const Real* weights, int stride,
                                 FieldOf<Real>& sum) {
  const Real angular = harmonic_sum<kL, 0, 0, 0>(r, weights, stride);
  const Vector<Real> gradient = harmonic_gradient<kL>(r, weights, stride);
  sum.scalar += radial.value * angular;
  ASSAY_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    sum.vector[axis] += radial.slope * angular * r[axis];
    if constexpr (kL > 0) sum.vector[axis] += radial.value * gradient[axis];
  }
}

/// The derivative of the energy at a point by the shell's centre: -2 sum_m (z_m grad phi_m + x_m grad (v . grad
/// phi_m)), with x = D phi and z = D times the result of store_weighted().
/// For tau: no z, v = along_axis(half the derivative of the energy), and x = D times the derivative along that axis.
template <int kL, typename Real>
ASSAY_INLINE Vector<Real> shell_gradient(const Vector<Real>& r, const RadialOf<Real>& radial, const Vector<Real>& v,
                                         const Real* x, const std::type_identity_t<Real>* z, int stride) {
  FieldOf<Real> sum = {kEmptySum, {kEmptySum, kEmptySum, kEmptySum}};
  if (z != nullptr) add_contracted<kL>(r, radial, z, stride, sum);

  const Real angular = harmonic_sum<kL, 0, 0, 0>(r, x, stride);
  const Real v_r = dot(v, r);
  Real along_r = radial.curvature * v_r * angular;
  Vector<Real> total = sum.vector;
  if constexpr (kL > 0) {
    const Vector<Real> gradient = harmonic_gradient<kL>(r, x, stride);
    along_r += radial.slope * dot(v, gradient);
    ASSAY_UNROLL
    for (int axis = 0; axis < 3; ++axis) total[axis] += radial.slope * v_r * gradient[axis];
  }
  if constexpr (kL > 1) {
    const Real xy = harmonic_sum<kL, 1, 1, 0>(r, x, stride);
    const Real xz = harmonic_sum<kL, 1, 0, 1>(r, x, stride);
    const Real yz = harmonic_sum<kL, 0, 1, 1>(r, x, stride);
    total[0] += radial.value * dot(v, Vector<Real>{harmonic_sum<kL, 2, 0, 0>(r, x, stride), xy, xz});
    total[1] += radial.value * dot(v, Vector<Real>{xy, harmonic_sum<kL, 0, 2, 0>(r, x, stride), yz});
    total[2] += radial.value * dot(v, Vector<Real>{xz, yz, harmonic_sum<kL, 0, 0, 2>(r, x, stride)});
  }
  ASSAY_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    total[axis] = -2 * (total[axis] + along_r * r[axis] + radial.slope * angular * v[axis]);
  }
  return total;
}

}  // namespace assay::kernels::dft
