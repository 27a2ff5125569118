// What the two kernels for the projections of a decoding step share.
#pragma once

#include "kernels/cuda/models/launch.cuh"
#include "kernels/cuda/models/own_kernels.hpp"
#include "kernels/math/models/cells.hpp"
#include "kernels/math/models/rows.hpp"

namespace assay::kernels::models::on_gpu {

/// One input row's products with the two rows of weights. The norm's scale is applied to the sums.
struct Sums {
  float first = 0;
  float second = 0;
  float squares = 0;
};

/// `addends` are the bias and the residual, and `step` is the value of a weight's code 1.
template <typename T>
__device__ void write_pair(const Projection& op, std::int64_t row, int pair, float2 addends, float step,
                           const Sums& total) {
  const int pairs = op.outputs / 2;
  const float scale = step * (op.norm_weight == nullptr ? 1 : rms_scale(total.squares, op.inputs, op.epsilon));
  const float first = addends.x + scale * total.first;
  const float second = addends.y + scale * total.second;
  if (op.gated != nullptr) {
    put<T>(op.gated, row * pairs + pair, swiglu(first, second));
  } else {
    put<T>(op.out, row * op.outputs + pair, first);
    put<T>(op.out, row * op.outputs + pair + pairs, second);
  }
}

/// False, and nothing is launched, unless that kernel suits the projection and the GPU.
bool try_project_staged(const Projection& projection, DataType type, Stream& stream);

}  // namespace assay::kernels::models::on_gpu
