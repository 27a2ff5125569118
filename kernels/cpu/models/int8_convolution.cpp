// The sums pass 2²⁴ but not 2⁵³, so BLAS takes them exactly in doubles.
#include "kernels/cpu/models/int8_convolution.hpp"

#include <cblas.h>

#include <algorithm>
#include <vector>

#include "kernels/math/models/int8.hpp"

namespace assay::kernels::models::on_cpu {
namespace {

constexpr std::int64_t kPixelsAtOnce = 1024;

/// Writes what lies under the window at one pixel of the output.
void unfold(const Int8Convolution& op, std::int64_t out_pixel, double* taps) {
  const Window& window = op.window;
  const int packs = window.channels / kPack;
  const PlacedWindow placed(window, out_pixel);
  for (int tap = 0; tap < window.size * window.size; ++tap) {
    const std::int64_t pixel = placed.pixel(tap / window.size, tap % window.size);
    for (int pack = 0; pack < packs; ++pack) {
      const Pack codes =
          pixel < 0 ? Pack{} : from_integers(codes_at(op.in.data, pixel * packs + pack), op.in.coding.type);
      taps = std::copy_n(codes.values, kPack, taps);
    }
  }
}

}  // namespace

void convolve(const Int8Convolution& op) {
  const std::int64_t depth = std::int64_t{op.window.size} * op.window.size * op.window.channels;
  const int packs = op.outputs / kPack;
  const std::vector<double> weight(op.weight, op.weight + op.outputs * depth);
  std::vector<double> unfolded(std::min(kPixelsAtOnce, op.window.out_pixels()) * depth);
  std::vector<double> sums(kPixelsAtOnce * op.outputs);
  const Int8Epilogue finish(op);
  Int8Encoder encode(op.out.coding);
  for (std::int64_t first = 0; first < op.window.out_pixels(); first += kPixelsAtOnce) {
    const std::int64_t pixels = std::min(kPixelsAtOnce, op.window.out_pixels() - first);
    for (std::int64_t i = 0; i < pixels; ++i) unfold(op, first + i, &unfolded[i * depth]);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, pixels, op.outputs, depth, 1, unfolded.data(), depth,
                weight.data(), depth, 0, sums.data(), op.outputs);
    for (int pack = 0; pack < packs; ++pack) {
      const Pack steps = finish.steps(load<float>(op.weight_steps, pack));
      for (std::int64_t i = 0; i < pixels; ++i) {
        const Pack own = pack_of([&](int j) { return static_cast<float>(sums[(i * packs + pack) * kPack + j]); });
        const std::int64_t at = (first + i) * packs + pack;
        const Pack values = Int8Epilogue::values(own, steps, load<float>(op.bias, pack));
        codes_at(op.out.data, at) =
            encode(op.residual.data == nullptr ? values : finish.plus_residual(values, codes_at(op.residual.data, at)));
      }
    }
  }
  encode.maximum.record();
}

}  // namespace assay::kernels::models::on_cpu
