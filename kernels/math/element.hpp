// Reads and writes the elements of a buffer whose type is known only at run time.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/api/data_type.hpp"
#include "kernels/math/host_device.hpp"

namespace assay::kernels {

/// A float of 8 or 16 bits: value = ±(1 + m/2^M)·2^(e − bias), or ±(m/2^M)·2^(1 − bias) where e = 0.
template <typename Bits, int kMantissaBits, int kBias, unsigned kLargestFinite>
class SmallFloat {
 public:
  /// Rounds to the nearest, ties to even, and saturates.
  ASSAY_HD explicit SmallFloat(double value) {
    const double size = std::fabs(value);
    unsigned magnitude = std::isnan(value) ? kSign - 1 : kLargestFinite;
    if (std::isfinite(value)) {
      const int exponent = size < std::ldexp(1.0, 1 - kBias) ? 1 - kBias : std::ilogb(size);
      const auto steps = static_cast<unsigned>(std::rint(std::ldexp(size, kMantissaBits - exponent)));
      const unsigned rounded = (static_cast<unsigned>(exponent + kBias - 1) << kMantissaBits) + steps;
      if (rounded < magnitude) magnitude = rounded;
    }
    bits_ = static_cast<Bits>(value < 0 ? magnitude | kSign : magnitude);
  }

  /// NaN for all that is not finite.
  ASSAY_HD explicit operator double() const {
    const unsigned magnitude = bits_ & (kSign - 1);
    if (magnitude > kLargestFinite) return NAN;
    const int field = static_cast<int>(magnitude >> kMantissaBits);
    const unsigned steps = field == 0 ? magnitude : (magnitude & (kOne - 1)) + kOne;
    const double size = std::ldexp(static_cast<double>(steps), (field == 0 ? 1 : field) - kBias - kMantissaBits);
    return (bits_ & kSign) != 0 ? -size : size;
  }

 private:
  static constexpr unsigned kSign = 1U << (8 * sizeof(Bits) - 1);
  static constexpr unsigned kOne = 1U << kMantissaBits;
  Bits bits_;
};

using Half = SmallFloat<std::uint16_t, 10, 15, 0x7bff>;
using Bfloat16 = SmallFloat<std::uint16_t, 7, 127, 0x7f7f>;
using Float8E4M3 = SmallFloat<std::uint8_t, 3, 7, 0x7e>;
using Float8E5M2 = SmallFloat<std::uint8_t, 2, 15, 0x7b>;

/// Calls `visit` with `data` as a pointer to its real type. Host code only.
template <typename Visit>
auto with_elements(DataType type, void* data, Visit visit) {
  switch (type) {
    case DataType::kInt8:
      return visit(static_cast<std::int8_t*>(data));
    case DataType::kUint8:
      return visit(static_cast<std::uint8_t*>(data));
    case DataType::kInt32:
      return visit(static_cast<std::int32_t*>(data));
    case DataType::kUint32:
      return visit(static_cast<std::uint32_t*>(data));
    case DataType::kInt64:
      return visit(static_cast<std::int64_t*>(data));
    case DataType::kUint64:
      return visit(static_cast<std::uint64_t*>(data));
    case DataType::kHalf:
      return visit(static_cast<Half*>(data));
    case DataType::kFloat:
      return visit(static_cast<float*>(data));
    case DataType::kBfloat16:
      return visit(static_cast<Bfloat16*>(data));
    case DataType::kFloat8E4M3:
      return visit(static_cast<Float8E4M3*>(data));
    case DataType::kFloat8E5M2:
      return visit(static_cast<Float8E5M2*>(data));
    case DataType::kDouble:
      break;
  }
  return visit(static_cast<double*>(data));
}

}  // namespace assay::kernels
