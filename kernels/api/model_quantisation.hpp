// Tensors in 8 bits, and the operations that make and use them. Their formulas are in kernels/math/models.
#pragma once

#include <cstdint>

#include "kernels/api/model_operations.hpp"

namespace assay::kernels::models {

/// The range of a tensor, on the device.
struct alignas(16) Scale {
  float bound;    ///< The magnitude that the largest code stands for. Values beyond it saturate.
  float largest;  ///< The largest magnitude that has been quantised since the last Rescale.
};

/// value = code·bound/largest_code(). Without a scale, a tensor is of the model's type.
struct Coding {
  DataType type = DataType::kFloat8E4M3;
  Scale* scale = nullptr;

  [[nodiscard]] constexpr float largest_code() const {
    if (type == DataType::kFloat8E4M3) return 448;
    if (type == DataType::kFloat8E5M2) return 57344;
    return type == DataType::kUint8 ? 255 : 127;
  }
};

/// Moves each scale's `largest` to `place` of its history, and sets the bound to the largest number there.
struct Rescale {
  static constexpr int kTeam = kWarpTeam;
  Scale* scales;
  float* history;  ///< [scale][length].
  std::int64_t rows;
  int length;
  int place;
  /// The bound is then doubled, since a tensor may grow and a float loses next to nothing by a wider range. It is also
  /// rounded up until the code 1 stands for a power of two, so that the rounding of a value does not depend on it.
  bool for_fp8;
};

/// The rows of an operand in 8 bits are multiples of this.
inline constexpr int kByteRow = 16;

/// A matrix in FP8. Tensor cores take such operands only with the summed index contiguous, so a matrix that is summed
/// over either index is stored both ways. Either array may be null.
struct Fp8Arrays {
  Coding coding;
  void* by_row = nullptr;
  void* by_column = nullptr;  ///< Each column is filled up with zeros to column_length().
};

constexpr std::int64_t column_length(std::int64_t height) { return (height + kByteRow - 1) / kByteRow * kByteRow; }

/// A team quantises this many rows and columns, and each member a square of kPack × kPack among them.
inline constexpr int kTileHeight = 8 * kPack;
inline constexpr int kTileWidth = 4 * kPack;

constexpr std::int64_t tile_count(std::int64_t height, int width) {
  return (height + kTileHeight - 1) / kTileHeight * ((width + kTileWidth - 1) / kTileWidth);
}

struct Quantise {
  static constexpr int kTeam = kWarpTeam;
  const void* in;
  Fp8Arrays out;
  std::int64_t height;
  int width;
  std::int64_t rows = tile_count(height, width);
};

/// A Swiglu and then a Quantise.
struct QuantiseSwiglu {
  static constexpr int kTeam = kWarpTeam;
  const void* gate_up;
  Fp8Arrays out;
  std::int64_t height;
  int width;
  std::int64_t rows = tile_count(height, width);
};

/// Quantises the results of a SwigluGradient and of its Swiglu, and leaves `gate_up` as it is.
struct QuantiseSwigluGradient {
  static constexpr int kTeam = kWarpTeam;
  const void* gate_up;
  const void* d_out;
  Fp8Arrays d_gate_up;
  Fp8Arrays gated;
  std::int64_t height;
  int width;
  std::int64_t rows = tile_count(height, width);
};

/// Images as [image][y][x][channel] in 8-bit integers. Those without a sign have been through a ReLU.
struct Int8Images {
  void* data = nullptr;
  Coding coding{};
};

/// From [image][channel][y][x] to one pixel of kByteRow channels for each square of 2×2 pixels. Channel c of the
/// square's pixel (y, x) becomes 8·y + 4·x + c, and what the input lacks is zero.
struct QuantiseImages {
  const float* planes;
  Int8Images out;
  std::int64_t images;
  int side;
  int channels;  ///< At most 4.
  [[nodiscard]] constexpr int out_side() const { return (side + 1) / 2; }
  [[nodiscard]] Extent extent() const { return {images * out_side(), out_side()}; }
};

/// A MaxPool of bytes without a sign, which keeps their coding.
struct MaxPoolInt8 {
  static constexpr int kSize = 3;  ///< Of the window.
  const void* in;
  void* out;
  Window window;
  [[nodiscard]] Extent extent() const { return {window.out_pixels(), window.channels / kPack}; }
};

/// A MeanPool into the model's type.
struct MeanPoolInt8 {
  Int8Images in;
  void* out;
  std::int64_t images;
  int pixels;
  int channels;
  [[nodiscard]] Extent extent() const { return {images, channels / kPack}; }
};

/// out = (in ⋆ weight)·weight_steps + bias + residual. The sums are exact, so all devices give the same bytes. The
/// channels and the outputs are multiples of kByteRow, and the window's size is at most 5.
struct Int8Convolution {
  Int8Images in;
  const std::int8_t* weight;  ///< [output][y][x][channel].
  const float* weight_steps;  ///< The value of the code 1, for each output.
  const float* bias;
  Int8Images residual;  ///< May be null.
  Int8Images out;
  Window window;
  int outputs;
};

}  // namespace assay::kernels::models
