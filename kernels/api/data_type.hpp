// The element types and reductions of collectives.
#pragma once

#include <cstdint>

namespace assay::kernels {

enum class DataType : std::uint8_t {
  kInt8,
  kUint8,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kHalf,
  kFloat,
  kDouble,
  kBfloat16,
  kFloat8E4M3,
  kFloat8E5M2,
};

/// kMulSum is NCCL's pre-multiplied sum: each rank's input times its mul_sum_factor().
enum class ReduceOp : std::uint8_t { kSum, kProd, kMax, kMin, kAvg, kMulSum };

constexpr int mul_sum_factor(int rank) { return 1 + rank % 2; }

constexpr std::int64_t size_of(DataType type) {
  switch (type) {
    case DataType::kInt64:
    case DataType::kUint64:
    case DataType::kDouble:
      return 8;
    case DataType::kInt32:
    case DataType::kUint32:
    case DataType::kFloat:
      return 4;
    case DataType::kHalf:
    case DataType::kBfloat16:
      return 2;
    default:
      return 1;
  }
}

}  // namespace assay::kernels
