// Images in 8-bit integers. Wherever a product is added to something, fmaf() says so, so that no compiler has a choice
// and all devices round alike.
#pragma once

#include "kernels/math/models/codes.hpp"
#include "kernels/math/models/images.hpp"

namespace assay::kernels::models {

/// Adding this to a small number leaves its nearest integer in the lowest bits of the sum.
inline constexpr float kRounder = 0x1.8p23F;

ASSAY_INLINE std::uint32_t bits_of(float value) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  return bits;
}

/// Maps the values that have codes to the interval from 0 to 1, where a GPU clamps for free.
class Int8Encoder {
 public:
  ASSAY_INLINE explicit Int8Encoder(const Coding& coding)
      : maximum(coding.scale),
        has_sign_(coding.type == DataType::kInt8),
        slope_((has_sign_ ? 0.5F : 1) / coding.scale->bound) {}

  ASSAY_INLINE Codes operator()(const Pack& values) { return has_sign_ ? codes<true>(values) : codes<false>(values); }

  /// The same, for a caller that knows whether the codes have a sign.
  template <bool kSign>
  ASSAY_INLINE Codes codes(const Pack& values) {
    return codes_of([&](int i) {
      maximum.see(kSign ? fabsf(values[i]) : values[i]);
      const float share = clamped(fmaf(values[i], slope_, kSign ? 0.5F : 0));
      return bits_of(fmaf(share, kSign ? 254 : 255, kSign ? kRounder - 127 : kRounder));
    });
  }

  Maximum maximum;

 private:
  ASSAY_INLINE static float clamped(float x) {
#ifdef __CUDA_ARCH__
    return __saturatef(x);
#else
    return x > 0 ? (x < 1 ? x : 1) : 0;
#endif
  }

  bool has_sign_;
  float slope_;
};

/// Turns a convolution's sums into their values.
class Int8Epilogue {
 public:
  ASSAY_INLINE explicit Int8Epilogue(const Int8Convolution& op)
      : in_step_(step_of(op.in.coding)),
        residual_type_(op.residual.coding.type),
        residual_step_(op.residual.data == nullptr ? 0 : step_of(op.residual.coding)) {}

  /// The value of the sum 1, for one pack of the outputs.
  [[nodiscard]] ASSAY_INLINE Pack steps(const Pack& weight_steps) const {
    return pack_of([&](int i) { return weight_steps[i] * in_step_; });
  }

  ASSAY_INLINE static Pack values(const Pack& sums, const Pack& steps, const Pack& bias) {
    return pack_of([&](int i) { return fmaf(sums[i], steps[i], bias[i]); });
  }

  [[nodiscard]] ASSAY_INLINE Pack plus_residual(const Pack& values, const Codes& residual) const {
    const Pack addend = from_integers(residual, residual_type_);
    return pack_of([&](int i) { return fmaf(addend[i], residual_step_, values[i]); });
  }

 private:
  float in_step_;
  DataType residual_type_;
  float residual_step_;
};

template <typename T>
ASSAY_INLINE void apply(const QuantiseImages& op, std::int64_t row, int column) {
  const std::int64_t image = row / op.out_side();
  Int8Encoder encode(op.out.coding);
  ASSAY_UNROLL
  for (int lower = 0; lower < 2; ++lower) {
    const int y = 2 * static_cast<int>(row - image * op.out_side()) + lower;
    codes_at(op.out.data, 2 * (row * op.out_side() + column) + lower) = encode(pack_of([&](int i) {
      const int x = 2 * column + i / 4;
      const bool exists = y < op.side && x < op.side && i % 4 < op.channels;
      return exists ? op.planes[((image * op.channels + i % 4) * op.side + y) * op.side + x] : 0.0F;
    }));
  }
  encode.maximum.record();
}

ASSAY_INLINE Codes larger_codes(const Codes& a, const Codes& b) {
#ifdef __CUDA_ARCH__
  return {{__vmaxu4(a.words[0], b.words[0]), __vmaxu4(a.words[1], b.words[1])}};
#else
  return codes_of([&](int i) { return a[i] > b[i] ? a[i] : b[i]; });
#endif
}

template <typename T>
ASSAY_INLINE void apply(const MaxPoolInt8& op, std::int64_t row, int column) {
  constexpr int kSize = MaxPoolInt8::kSize;
  const int packs = op.window.channels / kPack;
  const PlacedWindow window(op.window, row);
  Codes largest{};
  ASSAY_UNROLL
  for (int tap = 0; tap < kSize * kSize; ++tap) {
    // The centre stands in for the padding, so that no load waits for a branch.
    const int y = window.has_row(tap / kSize) ? tap / kSize : kSize / 2;
    const int x = window.has_column(tap % kSize) ? tap % kSize : kSize / 2;
    const Codes* corner = static_cast<const Codes*>(op.in) + window.corner() * packs + column;
    largest = larger_codes(largest, corner[(y * op.window.side + x) * packs]);
  }
  codes_at(op.out, row * packs + column) = largest;
}

template <typename T>
ASSAY_INLINE void apply(const MeanPoolInt8& op, std::int64_t image, int column) {
  const int packs = op.channels / kPack;
  const float share = step_of(op.in.coding) / static_cast<float>(op.pixels);
  Pack mean{};
  for (std::int64_t pixel = image * op.pixels; pixel < (image + 1) * op.pixels; ++pixel) {
    const Pack codes = from_integers(codes_at(op.in.data, pixel * packs + column), op.in.coding.type);
    mean = pack_of([&](int i) { return fmaf(codes[i], share, mean[i]); });
  }
  store<T>(op.out, image * packs + column, mean);
}

}  // namespace assay::kernels::models
