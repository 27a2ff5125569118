#include "kernels/cpu/sweep/sweep_kernels.hpp"

#include "kernels/math/sweep_pattern.hpp"

namespace assay::kernels::cpu {
namespace {

constexpr std::int64_t kWorthThreads = 1 << 16;

class CpuSweepKernels final : public SweepKernels {
 public:
  void fill(void* data, std::int64_t count, const Pattern& pattern, int rank, Stream& /*stream*/) override {
    const PatternValues values(pattern);
    with_elements(pattern.type, data, [&](auto* input) {
#pragma omp parallel for if (count > kWorthThreads)
      for (std::int64_t i = 0; i < count; ++i) values.write_input(input + i, rank, i);
    });
  }

  std::int64_t count_wrong(void* data, std::int64_t count, const Pattern& pattern, const Origin& origin,
                           Stream& /*stream*/) override {
    const PatternValues values(pattern);
    return with_elements(pattern.type, data, [&](const auto* output) {
      std::int64_t wrong = 0;
#pragma omp parallel for reduction(+ : wrong) if (count > kWorthThreads)
      for (std::int64_t i = 0; i < count; ++i) wrong += values.is_right(output, i, origin) ? 0 : 1;
      return wrong;
    });
  }

  std::function<void()> capture(const std::function<void()>& enqueue, Stream& /*stream*/) override { return enqueue; }
};

}  // namespace

std::unique_ptr<SweepKernels> make_sweep_kernels() { return std::make_unique<CpuSweepKernels>(); }

}  // namespace assay::kernels::cpu
