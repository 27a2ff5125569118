// The device work around a sweep of collectives: making inputs and checking outputs.
#pragma once

#include <cstdint>
#include <functional>

#include "kernels/api/data_type.hpp"
#include "kernels/api/stream.hpp"

namespace assay::kernels {

/// Determines every rank's input (kernels/math/sweep_pattern.hpp).
struct Pattern {
  DataType type = DataType::kFloat;
  bool reduces = false;
  ReduceOp op = ReduceOp::kSum;
  int ranks = 1;
  std::uint64_t seed = 0;
};

/// Element i of an output stems from element first_index + i % block of the input of rank first_rank + i / block, or of
/// all ranks if the pattern reduces.
struct Origin {
  int first_rank = 0;
  std::int64_t first_index = 0;
  std::int64_t block = 1;
};

class SweepKernels {
 public:
  virtual ~SweepKernels() = default;

  /// Writes the first `count` elements of the input of `rank`.
  virtual void fill(void* data, std::int64_t count, const Pattern& pattern, int rank, Stream& stream) = 0;

  /// Waits for the stream.
  virtual std::int64_t count_wrong(void* data, std::int64_t count, const Pattern& pattern, const Origin& origin,
                                   Stream& stream) = 0;

  /// Returns a function that repeats what `enqueue` puts on the stream; on a GPU, as one graph launch.
  virtual std::function<void()> capture(const std::function<void()>& enqueue, Stream& stream) = 0;
};

}  // namespace assay::kernels
