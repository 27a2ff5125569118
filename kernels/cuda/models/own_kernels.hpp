// The kernels of models that come from no library.
#pragma once

#include "kernels/api/models.hpp"

namespace assay::kernels::models::on_gpu {

void run_operation(const Operation& operation, DataType type, Stream& stream);

/// Up to this many rows, a projection is bound by reading its weights and is one kernel.
inline constexpr int kFewRows = 4;
void project_few_rows(const Projection& projection, DataType type, Stream& stream);

void attend_cached(const CachedAttention& attention, DataType type, Stream& stream);

/// All tilings that fit the GPU's shared memory give the same bytes.
inline constexpr int kInt8Tilings = 5;
bool fits(const Int8Convolution& convolution, int tiling);
void convolve(const Int8Convolution& convolution, int tiling, Stream& stream);

}  // namespace assay::kernels::models::on_gpu
