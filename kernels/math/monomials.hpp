// Indices of monomials x^i y^j z^k, and loop bounds that are known either at compile time or at run time.
#pragma once

#include <utility>

#include "kernels/math/host_device.hpp"

namespace assay::kernels::dft {

constexpr int monomials_of_degree(int degree) { return (degree + 1) * (degree + 2) / 2; }
constexpr int monomials_up_to(int degree) { return (degree + 1) * (degree + 2) * (degree + 3) / 6; }

/// Among the monomials of the same degree.
constexpr int index_in_degree(int j, int k) { return (j + k) * (j + k + 1) / 2 + k; }

/// Among all monomials, lower degrees first: a truncated series is a prefix.
constexpr int graded_index(int i, int j, int k) { return monomials_up_to(i + j + k - 1) + index_in_degree(j, k); }

/// A formula given Fixed bounds unrolls into registers; given UpTo bounds, the same text stays a compact loop.
template <int kValue>
struct Fixed {
  static constexpr int kMost = kValue;
  [[nodiscard]] constexpr int value() const { return kValue; }
  [[nodiscard]] constexpr Fixed<kValue + 1> plus_one() const { return {}; }
};

template <int kLimit>
struct UpTo {
  static constexpr int kMost = kLimit;
  int actual;
  [[nodiscard]] constexpr int value() const { return actual; }
  [[nodiscard]] constexpr UpTo<kLimit + 1> plus_one() const { return {actual + 1}; }
};

/// Calls body(Fixed<0>) to body(Fixed<kCount - 1>).
template <typename Body, int... kIndices>
ASSAY_INLINE void for_each_fixed(std::integer_sequence<int, kIndices...> /*indices*/, const Body& body) {
  (body(Fixed<kIndices>{}), ...);
}

template <int kCount, typename Body>
ASSAY_INLINE void for_each_fixed(const Body& body) {
  for_each_fixed(std::make_integer_sequence<int, kCount>{}, body);
}

/// Calls body(Fixed<value>), for a value from kFirst to kLast.
template <int kFirst, int kLast, typename Body>
ASSAY_INLINE void with_fixed(int value, const Body& body) {
  if constexpr (kFirst == kLast) {
    body(Fixed<kLast>{});
  } else if (value == kFirst) {
    body(Fixed<kFirst>{});
  } else {
    with_fixed<kFirst + 1, kLast>(value, body);
  }
}

}  // namespace assay::kernels::dft
