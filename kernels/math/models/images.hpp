// The operations on images. apply<T>(operation, row, column) does one cell of the extent.
#pragma once

#include "kernels/math/models/elements.hpp"

namespace assay::kernels::models {

/// A window at one pixel of its output.
class PlacedWindow {
 public:
  ASSAY_HD PlacedWindow(const Window& window, std::int64_t out_pixel) : side_(window.side) {
    const int out_side = window.out_side();
    image_ = out_pixel / (out_side * out_side);
    const int pixel = static_cast<int>(out_pixel - image_ * out_side * out_side);
    top_ = pixel / out_side * window.stride - window.size / 2;
    left_ = pixel % out_side * window.stride - window.size / 2;
  }

  /// The input pixel under (y, x) of the window, or -1 in the padding.
  [[nodiscard]] ASSAY_HD std::int64_t pixel(int y, int x) const {
    return has_row(y) && has_column(x) ? corner() + std::int64_t{y} * side_ + x : -1;
  }

  [[nodiscard]] ASSAY_HD bool has_row(int y) const { return top_ + y >= 0 && top_ + y < side_; }
  [[nodiscard]] ASSAY_HD bool has_column(int x) const { return left_ + x >= 0 && left_ + x < side_; }

  /// Wherever (y, x) is no padding, pixel(y, x) = corner() + y·side + x.
  [[nodiscard]] ASSAY_HD std::int64_t corner() const { return (image_ * side_ + top_) * side_ + left_; }

 private:
  int side_;
  std::int64_t image_;
  int top_;
  int left_;
};

template <typename T>
ASSAY_INLINE void apply(const Interleave& op, std::int64_t image, int pixel) {
  const float* planes = op.planes + image * op.channels * op.pixels + pixel;
  store<T>(op.out, image * op.pixels + pixel,
           pack_of([&](int channel) { return channel < op.channels ? planes[channel * op.pixels] : 0.0F; }));
}

template <typename T>
ASSAY_INLINE void apply(const Unfold& op, std::int64_t row, int column) {
  const int size = op.window.size;
  const int packs = op.window.channels / kPack;
  const int tap = column / packs;
  const std::int64_t pixel = PlacedWindow(op.window, row).pixel(tap / size, tap % size);
  static_cast<Stored<T>*>(op.out)[row * size * size * packs + column] =
      pixel < 0 ? Stored<T>{} : fetch<T>(op.in, pixel * packs + column % packs);
}

template <typename T>
ASSAY_INLINE void apply(const MaxPool& op, std::int64_t row, int column) {
  const int packs = op.window.channels / kPack;
  const PlacedWindow window(op.window, row);
  Pack largest = pack_of([](int /*i*/) { return -INFINITY; });
  for (int y = 0; y < op.window.size; ++y) {
    for (int x = 0; x < op.window.size; ++x) {
      const std::int64_t pixel = window.pixel(y, x);
      if (pixel < 0) continue;
      const Pack value = load<T>(op.in, pixel * packs + column);
      largest = pack_of([&](int i) { return fmaxf(largest[i], value[i]); });
    }
  }
  store<T>(op.out, row * packs + column, largest);
}

template <typename T>
ASSAY_INLINE void apply(const MeanPool& op, std::int64_t image, int column) {
  const int packs = op.channels / kPack;
  Pack sum{};
  for (int pixel = 0; pixel < op.pixels; ++pixel) {
    const Pack value = load<T>(op.in, (image * op.pixels + pixel) * packs + column);
    sum = pack_of([&](int i) { return sum[i] + value[i]; });
  }
  store<T>(op.out, image * packs + column, pack_of([&](int i) { return sum[i] / static_cast<float>(op.pixels); }));
}

}  // namespace assay::kernels::models
