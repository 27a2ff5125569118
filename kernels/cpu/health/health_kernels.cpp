#include "kernels/cpu/health/health_kernels.hpp"

#include <cblas.h>

#include "kernels/api/error.hpp"
#include "kernels/math/health.hpp"

namespace assay::kernels::cpu {
namespace {

class CpuHealthKernels final : public HealthKernels {
 public:
  void write_pattern(Words words, const WordPattern& pattern) override {
    require_working();
    for (std::int64_t i = 0; i < std::ssize(words); ++i) words[i] = pattern_word(pattern, i);
  }

  Mismatches compare_pattern(Words words, const WordPattern& pattern) override {
    require_working();
    Mismatches found;
    for (std::int64_t i = 0; i < std::ssize(words); ++i) {
      const std::uint64_t wrong = words[i] ^ pattern_word(pattern, i);
      if (wrong != 0 && found.words++ == 0) found.first = pattern.first + i;
      found.bits |= wrong;
    }
    return found;
  }

  void write_random(void* data, std::int64_t count, DataType type, std::uint64_t seed) override {
    for (std::int64_t i = 0; i < count; ++i) write_real(data, i, type, random_normal(seed, i));
  }

  void churn(Words words, int rounds) override {
    for (std::int64_t i = 0; i < std::ssize(words); ++i) words[i] = churned(i, rounds);
  }

  Digest digest(Words words, DataType type) override {
    require_working();
    const ExponentField exponent(type);
    Digest sum;
    for (std::int64_t i = 0; i < std::ssize(words); ++i) {
      sum.hash += hash_term(words[i], i);
      sum.not_finite += exponent.count_not_finite(words[i]);
    }
    return sum;
  }

  std::function<void(void*)> plan(const Product& product) override {
    if (product.arithmetic == Arithmetic::kFp64) return plan_with<double>(cblas_dgemm, product);
    if (product.arithmetic == Arithmetic::kFp32) return plan_with<float>(cblas_sgemm, product);
    return {};
  }

  [[nodiscard]] std::string library_version() const override {
    return "OpenBLAS on " + std::to_string(openblas_get_num_threads()) + " threads";
  }

  double product_error(const Product& product, const void* c) override {
    const DataType type = input_type(product.arithmetic);
    const std::int64_t n = product.n;
    double error = 0;
    double norm = 0;
    for (std::int64_t column = 0; column < n; ++column) {
      const std::int64_t row = sampled_row(column, n);
      double sum = 0;
      for (std::int64_t k = 0; k < n; ++k) {
        sum += read_real(product.a, row * n + k, type) * read_real(product.b, column * n + k, type);
      }
      error += std::pow(read_real(c, column * n + row, output_type(product.arithmetic)) - sum, 2);
      norm += sum * sum;
    }
    return std::sqrt(error / norm);
  }

  MemoryHandle share(void* /*allocation*/) override { return {}; }
  std::shared_ptr<void> reach(const MemoryHandle& /*handle*/) override { return {}; }

  void crash() override { crashed_ = true; }

 private:
  template <typename Real, typename Gemm>
  static std::function<void(void*)> plan_with(Gemm gemm, const Product& product) {
    return [gemm, product](void* c) {
      const auto n = static_cast<int>(product.n);
      gemm(CblasColMajor, CblasTrans, CblasNoTrans, n, n, n, 1, static_cast<const Real*>(product.a), n,
           static_cast<const Real*>(product.b), n, 0, static_cast<Real*>(c), n);
    };
  }

  void require_working() const {
    if (crashed_) throw RunError("work on the device failed: it was crashed on purpose");
  }

  bool crashed_ = false;
};

}  // namespace

std::unique_ptr<HealthKernels> make_health_kernels() { return std::make_unique<CpuHealthKernels>(); }

}  // namespace assay::kernels::cpu
