// Inputs for collectives whose right output is known in O(1) per element, for any number of ranks.
//
// Data that is only moved is a hash of (seed, rank, position). For a reduction, a hash of the position picks a run of
// up to eight ranks; these contribute small whole numbers and the others the operation's identity. Every partial result
// is then exact in the element type, so the outcome does not depend on the order of the reduction.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/api/sweep.hpp"
#include "kernels/math/element.hpp"
#include "kernels/math/host_device.hpp"
#include "kernels/math/scramble.hpp"

namespace assay::kernels {

class PatternValues {
 public:
  explicit PatternValues(const Pattern& pattern) : pattern_(pattern), key_(scramble(pattern.seed + 1)) {
    const Precision precision = precision_of(pattern.type);
    exact_limit_ = precision.exact_limit;
    const int most = pattern.op == ReduceOp::kProd ? 3 : (exact_limit_ < 32 ? exact_limit_ / 4 : 8);
    contributors_ = pattern.ranks < most ? pattern.ranks : most;
    largest_ = exact_limit_ / (2 * contributors_);  // Leaves room for mul_sum_factor().
    if (pattern.op == ReduceOp::kProd) largest_ = static_cast<int>(std::pow(exact_limit_ + 0.5, 1.0 / contributors_));
    if (pattern.op == ReduceOp::kAvg) {
      // 1/n is rounded, as are each product with it and each sum.
      relative_error_ = (contributors_ + 1) * precision.unit_roundoff;
      absolute_error_ = exact_limit_ * precision.smallest / 2;
    }
  }

  template <typename T>
  ASSAY_INLINE void write_input(T* element, int rank, std::int64_t index) const {
    if (pattern_.reduces) {
      *element = static_cast<T>(operand(rank, index));
    } else {
      *reinterpret_cast<Bits<T>*>(element) = static_cast<Bits<T>>(hash(rank, index));
    }
  }

  template <typename T>
  ASSAY_INLINE bool is_right(const T* output, std::int64_t i, const Origin& origin) const {
    const std::int64_t block = i < origin.block ? 0 : i / origin.block;
    const std::int64_t index = origin.first_index + i - block * origin.block;
    if (!pattern_.reduces) {
      const auto expected = static_cast<Bits<T>>(hash(origin.first_rank + static_cast<int>(block), index));
      return reinterpret_cast<const Bits<T>*>(output)[i] == expected;
    }
    double expected = reduced(index);
    if (pattern_.op == ReduceOp::kAvg) expected /= pattern_.ranks;
    if (std::is_integral_v<T>) expected = std::floor(expected);
    return std::fabs(static_cast<double>(output[i]) - expected) <= relative_error_ * expected + absolute_error_;
  }

 private:
  template <typename T>
  using Bits = std::conditional_t<sizeof(T) <= 2, std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>,
                                  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

  struct Precision {
    int exact_limit;  ///< Whole numbers up to this are exact.
    double unit_roundoff;
    double smallest;  ///< The smallest subnormal, where it can matter.
  };

  static Precision precision_of(DataType type) {
    switch (type) {
      case DataType::kInt8:
      case DataType::kUint8:
        return {127, 0, 0};
      case DataType::kHalf:
        return {2048, 0x1p-11, 0x1p-24};
      case DataType::kBfloat16:
        return {256, 0x1p-8, 0};
      case DataType::kFloat8E4M3:
        return {16, 0x1p-4, 0x1p-9};
      case DataType::kFloat8E5M2:
        return {8, 0x1p-3, 0x1p-16};
      case DataType::kFloat:
        return {1 << 24, 0x1p-24, 0};
      case DataType::kDouble:
        return {1 << 24, 0x1p-52, 0};
      default:
        return {1 << 24, 0, 0};
    }
  }

  [[nodiscard]] ASSAY_INLINE std::uint64_t hash(int rank, std::int64_t index) const {
    return scramble(key_ + (static_cast<std::uint64_t>(rank) << 44U) + static_cast<std::uint64_t>(index));
  }

  /// Uniform in [0, range).
  [[nodiscard]] ASSAY_INLINE int draw(int rank, std::int64_t index, int range) const {
    return static_cast<int>(((hash(rank, index) >> 32U) * static_cast<std::uint64_t>(range)) >> 32U);
  }

  [[nodiscard]] ASSAY_INLINE int first_contributor(std::int64_t index) const { return draw(-1, index, pattern_.ranks); }

  [[nodiscard]] ASSAY_INLINE int identity() const {
    if (pattern_.op == ReduceOp::kProd) return 1;
    return pattern_.op == ReduceOp::kMin ? exact_limit_ : 0;
  }

  [[nodiscard]] ASSAY_INLINE int operand(int rank, std::int64_t index) const {
    const int behind = rank - first_contributor(index);
    return (behind < 0 ? behind + pattern_.ranks : behind) < contributors_ ? 1 + draw(rank, index, largest_)
                                                                           : identity();
  }

  [[nodiscard]] ASSAY_INLINE int reduced(std::int64_t index) const {
    int result = identity();
    for (int k = 0, rank = first_contributor(index); k < contributors_; ++k, ++rank) {
      if (rank == pattern_.ranks) rank = 0;
      const int value = 1 + draw(rank, index, largest_);
      switch (pattern_.op) {
        case ReduceOp::kProd:
          result *= value;
          break;
        case ReduceOp::kMax:
          result = value > result ? value : result;
          break;
        case ReduceOp::kMin:
          result = value < result ? value : result;
          break;
        case ReduceOp::kMulSum:
          result += mul_sum_factor(rank) * value;
          break;
        default:
          result += value;
      }
    }
    return result;
  }

  Pattern pattern_;
  std::uint64_t key_;
  int exact_limit_;
  int contributors_;
  int largest_;
  double relative_error_ = 0;
  double absolute_error_ = 0;
};

}  // namespace assay::kernels
