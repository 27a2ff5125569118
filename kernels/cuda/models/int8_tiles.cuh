// The tiles of an INT8 convolution, and their copies to shared memory. The product's left factor is never stored: each
// copy finds its place under the window, and writes zeros in the padding.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/cuda/models/int8_instructions.cuh"
#include "kernels/cuda/models/own_kernels.hpp"
#include "kernels/math/models/images.hpp"

namespace assay::kernels::models::on_gpu {

/// A lane finishes 16 neighbouring outputs, so four lanes have a group of 64.
inline constexpr int kGroup = 4 * kByteRow;

/// A warp computes `bands` × 16 pixels by all of the block's outputs. A stage holds `chunks` × 16 bytes of each pixel's
/// and each output's taps.
struct Tiling {
  int warps;
  int bands;
  int outputs;
  int chunks;
  int stages;
  int resident_blocks;

  [[nodiscard]] constexpr int threads() const { return warps * kWarp; }
  [[nodiscard]] constexpr int pixels() const { return warps * bands * 16; }
  [[nodiscard]] constexpr int depth() const { return chunks * kByteRow; }
  [[nodiscard]] constexpr int stage_bytes() const { return (pixels() + outputs) * depth(); }

  /// Within a stage. The chunks change places so that those of eight rows lie in different banks.
  [[nodiscard]] constexpr int place_of(int row, int chunk) const {
    return row * depth() + (chunk ^ (row * chunks / 8 % chunks)) * kByteRow;
  }

  [[nodiscard]] constexpr int steps(const Window& window) const {
    return (window.size * window.size * window.channels + depth() - 1) / depth();
  }

  /// The stages are followed by each output's step and bias, and by the residuals.
  [[nodiscard]] constexpr int factors_place(const Window& window) const {
    return std::min(stages, steps(window)) * stage_bytes();
  }
  [[nodiscard]] constexpr int residuals_place(const Window& window) const {
    return factors_place(window) + 2 * outputs * int{sizeof(float)};
  }
  [[nodiscard]] constexpr int shared_bytes(const Int8Convolution& op) const {
    return residuals_place(op.window) + (op.residual.data == nullptr ? 0 : pixels() * outputs);
  }
};

/// Small tiles hide the latency of layers with few taps, and large ones spare the L2 cache.
inline constexpr std::array<Tiling, kInt8Tilings> kTilings = {
    {{4, 2, 64, 4, 4, 4}, {4, 2, 64, 8, 3, 3}, {4, 2, 128, 8, 3, 2}, {8, 1, 128, 8, 3, 2}, {4, 1, 64, 8, 3, 6}}};

/// A thread's copies: the same chunk of every (threads/chunks)th row, stage after stage.
template <int kIndex>
class Copier {
 public:
  __device__ Copier(const Int8Convolution& op, std::int64_t first_pixel, int first_output)
      : window_(op.window), depth_(window_.size * window_.size * window_.channels), weights_(op.weight) {
    // The threads that share their rows place one window each.
    const Reach own = place_window(first_pixel + row(chunk() % kPixelRows));
    const std::int64_t first_corner = __shfl_sync(kAllLanes, own.corner, 0);
    in_ = static_cast<const std::byte*>(op.in.data) + first_corner * window_.channels;
#pragma unroll
    for (int i = 0; i < kPixelRows; ++i) {
      corners_[i] =
          __shfl_sync(kAllLanes, static_cast<int>(own.corner - first_corner) * window_.channels, i, kTiling.chunks);
      taps_[i] = __shfl_sync(kAllLanes, own.taps, i, kTiling.chunks);
    }
#pragma unroll
    for (int i = 0; i < kOutputRows; ++i) {
      // Rows 8j + 2t and the next of a group are its outputs 16t + 2j and the next, so a lane's sums are neighbours.
      const int within = row(i) % kGroup;
      const int output = first_output + row(i) - within + within % 8 / 2 * kByteRow + within / 8 * 2 + within % 2;
      outputs_[i] = min(output, op.outputs - 1) * depth_;
    }
    advance(chunk() * kByteRow);
  }

  __device__ void copy_next(std::byte* stage) {
    constexpr Tiling kOwn = kTiling;
    constexpr int kBytesApart = kRowStep * kOwn.depth();
    std::byte* pixels = stage + kOwn.place_of(row(0), chunk());
    std::byte* outputs = pixels + kPixelRows * kBytesApart;
    const std::uint32_t tap = tap_ < 32 ? 1U << tap_ : 0;
    if (window_.channels > kByteRow) {  // Otherwise neighbouring taps share their lines, and the L1 cache pays.
#pragma unroll
      for (int i = 0; i < kPixelRows; ++i)
        copy_past_l1(pixels + i * kBytesApart, in_ + (corners_[i] + offset_), (taps_[i] & tap) != 0);
    } else {
#pragma unroll
      for (int i = 0; i < kPixelRows; ++i)
        copy_through_l1(pixels + i * kBytesApart, in_ + (corners_[i] + offset_), (taps_[i] & tap) != 0);
    }
#pragma unroll
    for (int i = 0; i < kOutputRows; ++i)
      copy_past_l1(outputs + i * kBytesApart, weights_ + (outputs_[i] + byte_), byte_ < depth_);
    advance(kOwn.depth());
  }

 private:
  static constexpr Tiling kTiling = kTilings[kIndex];
  static constexpr int kRowStep = kTiling.threads() / kTiling.chunks;
  static constexpr int kPixelRows = kTiling.pixels() / kRowStep;
  static constexpr int kOutputRows = kTiling.outputs / kRowStep;
  static_assert(kPixelRows <= kTiling.chunks && kRowStep % 8 == 0);

  struct Reach {
    std::int64_t corner;
    std::uint32_t taps;  ///< A bit for each tap that lies in the image.
  };

  __device__ static int chunk() { return static_cast<int>(threadIdx.x % kTiling.chunks); }
  __device__ static int row(int i) { return static_cast<int>(threadIdx.x / kTiling.chunks) + i * kRowStep; }

  /// The last pixel stands in for those beyond it, here and in the Finisher.
  __device__ Reach place_window(std::int64_t out_pixel) const {
    out_pixel = min(out_pixel, window_.out_pixels() - 1);
    if (window_.size == 1 && window_.stride == 1) return {out_pixel, 1};
    const PlacedWindow placed(window_, out_pixel);
    std::uint32_t columns = 0;
    for (int x = 0; x < window_.size; ++x) columns |= (placed.has_column(x) ? 1U : 0U) << x;
    std::uint32_t taps = 0;
    for (int y = 0; y < window_.size; ++y) taps |= (placed.has_row(y) ? columns : 0U) << (y * window_.size);
    return {placed.corner(), taps};
  }

  /// The taps of one row of the window are contiguous in the input.
  __device__ void advance(int bytes) {
    byte_ += bytes;
    offset_ += bytes;
    for (channel_ += bytes; channel_ >= window_.channels; channel_ -= window_.channels) {
      ++tap_;
      if (++x_ < window_.size) continue;
      x_ = 0;
      offset_ += (window_.side - window_.size) * window_.channels;
    }
  }

  Window window_;
  int depth_;
  const std::int8_t* weights_;
  const std::byte* in_;
  int corners_[kPixelRows];  ///< From `in_`, in bytes.
  std::uint32_t taps_[kPixelRows];
  int outputs_[kOutputRows];  ///< From `weights_`.
  int byte_ = 0;              ///< Among an output's weights.
  int offset_ = 0;            ///< From a window's corner.
  int tap_ = 0;
  int x_ = 0;
  int channel_ = 0;
};

}  // namespace assay::kernels::models::on_gpu
