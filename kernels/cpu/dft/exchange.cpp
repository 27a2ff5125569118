#include "kernels/math/exchange.hpp"

#include <cblas.h>

#include <algorithm>
#include <vector>

#include "kernels/api/dft.hpp"
#include "kernels/cpu/dft/parallel.hpp"
#include "kernels/cpu/dft/potentials.hpp"

namespace assay::kernels::dft::on_cpu {
namespace {

void factor_one(const DensityFactor& task) {
  const int size = task.density.size;
  for (int n = 0; n < size; ++n) task.remainder[n] = task.density(n, n);
  const double least = kLeastPivot * *std::max_element(task.remainder, task.remainder + size);
  for (int row = 0; row < task.rank; ++row) {
    const auto pivot = static_cast<int>(std::max_element(task.remainder, task.remainder + size) - task.remainder);
    const double scale = task.remainder[pivot] > least ? 1 / std::sqrt(task.remainder[pivot]) : 0;
    for (int n = 0; n < size; ++n) {
      double value = task.density(pivot, n);
      for (int earlier = 0; earlier < row; ++earlier) value -= task.rows(earlier, pivot) * task.rows(earlier, n);
      task.rows(row, n) = scale * value;
      task.remainder[n] -= task.rows(row, n) * task.rows(row, n);
    }
  }
}

void multiply_all(const GeneralProduct& task) {
  const auto flag = [](const Strided<const double>& operand) { return operand.transposed ? CblasTrans : CblasNoTrans; };
  parallel_for(task.batch, 1, [&](std::int64_t n) {
    cblas_dgemm(CblasRowMajor, flag(task.a), flag(task.b), task.rows, task.columns, task.depth, task.scale,
                task.a.data + n * task.a.batch_stride, task.a.row_stride, task.b.data + n * task.b.batch_stride,
                task.b.row_stride, task.keep, task.out.data + n * task.out.batch_stride, task.out.row_stride);
  });
}

class CpuExchangeKernels final : public ExchangeKernels {
 public:
  void factor(std::span<const DensityFactor> tasks) override {
    parallel_for(std::ssize(tasks), 1, [&](std::int64_t n) { factor_one(tasks[n]); });
  }

  void add_three_centre(const ThreeCentre& task) override {
    const IntegralTables& tables = integral_tables();
    const AuxSet::Ranges& ranges = task.functions.ranges;
    for (int order = 0; order <= kMaxHermiteOrder; ++order) {
      const HermiteClass& members = task.pairs.gaussians.classes[order];
      parallel_for(members.count, 8, [&](std::int64_t n) {
        for (int function = task.first, l = 0; function < task.last; ++function) {
          while (function >= ranges[l + 1]) ++l;
          add_three_centre_share(tables, task, UpTo<kMaxHermiteOrder>{order}, UpTo<kMaxAuxiliaryL>{l},
                                 members.first + static_cast<int>(n), task.functions.runs[function],
                                 task.out + (function - task.first));
        }
      });
    }
  }

  void half_transform(const HalfTransform& task) override {
    const int size = task.rows.size;
    parallel_for(size, 1, [&](std::int64_t nu) {
      std::vector<double> unpacked(std::int64_t{size} * task.width);
      for (int mu = 0; mu < size; ++mu) {
        std::copy_n(task.tensor + packed_index(mu, static_cast<int>(nu)) * task.width, task.width,
                    &unpacked[std::int64_t{mu} * task.width]);
      }
      cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, task.count, task.width, size, 1,
                  &task.rows(task.first_row, 0), task.rows.stride(), unpacked.data(), task.width, 0,
                  task.out + nu * task.count * task.out_stride, task.out_stride);
    });
  }

  void add_gram(const Gram& task) override {
    const Matrix& half = task.half;
    std::vector<double> values(half.elements());
    multiply_all({{values.data(), half.stride()},
                  {task.rows, task.length},
                  {task.rows, task.length, 0, true},
                  half.size,
                  half.size,
                  task.length,
                  task.scale / 2});
    for (std::size_t n = 0; n < values.size(); ++n) add_exact<Resolution::kMatrix>(half.data[n], values[n]);
  }

  void multiply(const GeneralProduct& task) override { multiply_all(task); }

  void spread(const SpreadRows& task) override {
    const IntegralTables& tables = integral_tables();
    parallel_for(task.rows * task.fit.shell_count, 1024, [&](std::int64_t index) { spread_row(tables, task, index); });
  }

  void place_elements(std::span<const ElementGaussians> tasks) override {
    for (const ElementGaussians& task : tasks) {
      for (int pair = 0; pair < task.pairs.gaussians.count; ++pair) place_pair_elements(task, pair);
    }
  }

  void add_interaction_gradient(const Interaction& task) override { add_potentials(task); }

  void add_element_gradient(std::span<const ElementGaussians> tasks) override {
    const IntegralTables& tables = integral_tables();
    for (const ElementGaussians& task : tasks) {
      parallel_for(task.pairs.gaussians.count, 64,
                   [&](std::int64_t pair) { add_pair_element_gradient(tables, task, static_cast<int>(pair)); });
    }
  }
};

}  // namespace

std::unique_ptr<ExchangeKernels> make_exchange_kernels() { return std::make_unique<CpuExchangeKernels>(); }

}  // namespace assay::kernels::dft::on_cpu
