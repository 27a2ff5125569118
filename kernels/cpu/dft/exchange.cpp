#include "kernels/math/exchange.hpp"

#include <cblas.h>

#include <algorithm>
#include <vector>

#include "kernels/api/dft.hpp"
#include "kernels/cpu/dft/items.hpp"
#include "kernels/cpu/dft/potentials.hpp"

namespace assay::kernels::dft::on_cpu {
namespace {

void factor_one(const DensityFactor& task) {
  const int size = task.density.size;
  double* remainder = task.scratch;
  for (int n = 0; n < size; ++n) remainder[n] = task.density(n, n);
  const double least = kLeastPivot * *std::max_element(remainder, remainder + size);
  for (int row = 0; row < task.rank; ++row) {
    const auto pivot = static_cast<int>(std::max_element(remainder, remainder + size) - remainder);
    const double scale = remainder[pivot] > least ? 1 / std::sqrt(remainder[pivot]) : 0;
    for (int n = 0; n < size; ++n) {
      double value = task.density(pivot, n);
      for (int earlier = 0; earlier < row; ++earlier) value -= task.rows(earlier, pivot) * task.rows(earlier, n);
      task.rows(row, n) = scale * value;
      remainder[n] -= task.rows(row, n) * task.rows(row, n);
    }
  }
}

/// A triangular b is taken in a few panels, which spares most of its zeros.
void multiply_all(const GeneralProduct& task) {
  constexpr std::int64_t kUnit = 256;
  const std::int64_t panel = task.triangular ? kUnit * (1 + task.columns / (16 * kUnit)) : task.columns;
  const auto flag = [](const Strided<const double>& operand) { return operand.transposed ? CblasTrans : CblasNoTrans; };
  parallel_for(task.batch, 1, [&](std::int64_t n) {
    const auto at = [&](const auto& operand, std::int64_t row, std::int64_t column) {
      if (operand.transposed) std::swap(row, column);
      return operand.data + n * operand.batch_stride + row * operand.row_stride + column;
    };
    for (std::int64_t first = 0; first < task.columns; first += panel) {
      const std::int64_t last = std::min(first + panel, task.columns);
      const std::int64_t first_k = task.triangular && task.b.transposed ? first : 0;
      const std::int64_t last_k = task.triangular && !task.b.transposed ? last : task.depth;
      cblas_dgemm(CblasRowMajor, flag(task.a), flag(task.b), task.rows, last - first, last_k - first_k, task.scale,
                  at(task.a, 0, first_k), task.a.row_stride, at(task.b, first_k, first), task.b.row_stride, task.keep,
                  at(task.out, 0, first), task.out.row_stride);
    }
  });
}

/// [partner][orbital]
std::vector<double> coefficients_of(const PairPattern& pattern, const PartnerList& list, const OrbitalBlock& orbitals) {
  std::vector<double> gathered(std::int64_t{list.count} * orbitals.count);
  for (int k = 0; k < list.count; ++k) {
    std::copy_n(&orbitals.columns(pattern.partners[list.first + k].function, orbitals.first), orbitals.count,
                &gathered[std::int64_t{k} * orbitals.count]);
  }
  return gathered;
}

/// Sets the rows of each function's lower partners, or adds to those of the upper ones. Its own shell is among both.
void transform_to_pairs(const PairTransform& task, bool upper) {
  const int orbitals = task.orbitals.count;
  parallel_for(task.pattern.functions, 1, [&](std::int64_t nu) {
    const PartnerList list = task.pattern.lists[nu];
    const int first = upper ? list.own : 0;
    const int count = (upper ? list.count : list.lower) - first;
    std::vector<double> sums(std::int64_t{count} * task.width);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, count, task.width, orbitals, task.symmetric ? 1 : 0.5,
                &coefficients_of(task.pattern, list, task.orbitals)[std::int64_t{first} * orbitals], orbitals,
                task.in.data + nu * task.in.row_stride, task.in.batch_stride, 0, sums.data(), task.width);
    for (int k = 0; k < count; ++k) {
      const int row = list.row_of(first + k, task.pattern.partners[list.first + first + k]);
      double* out = task.tensor.data + row * task.tensor.row_stride;
      for (int p = 0; p < task.width; ++p) out[p] = (upper ? out[p] : 0) + sums[std::int64_t{k} * task.width + p];
    }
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
      parallel_for(task.pattern.pair_counts[order], 8, [&](std::int64_t n) {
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
    const OrbitalBlock& orbitals = task.orbitals;
    parallel_for(task.pattern.functions, 1, [&](std::int64_t nu) {
      const PartnerList list = task.pattern.lists[nu];
      std::vector<double> gathered(std::int64_t{list.count} * task.width);
      for (int k = 0; k < list.count; ++k) {
        const int row = list.row_of(k, task.pattern.partners[list.first + k]);
        std::copy_n(task.tensor.data + row * task.tensor.row_stride, task.width,
                    &gathered[std::int64_t{k} * task.width]);
      }
      cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, orbitals.count, task.width, list.count, 1,
                  coefficients_of(task.pattern, list, orbitals).data(), orbitals.count, gathered.data(), task.width, 0,
                  task.out.data + nu * task.out.row_stride, task.out.batch_stride);
    });
  }

  void pair_transform(const PairTransform& task) override {
    transform_to_pairs(task, false);
    if (!task.symmetric) transform_to_pairs(task, true);
  }

  void add_gram(const Gram& task) override {
    const int rows = task.out.size;
    std::vector<double> values(std::int64_t{rows} * task.columns);
    for (int n = 0; n < task.batch; ++n) {
      multiply_all({.out = {values.data(), task.columns},
                    .a = {task.a.data + n * task.a.batch_stride, task.a.row_stride},
                    .b = {task.b.data + n * task.b.batch_stride, task.b.row_stride, 0, true},
                    .rows = rows,
                    .columns = task.columns,
                    .depth = task.length,
                    .keep = 1});
    }
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < task.columns; ++column)
        add_gram_element(task, row, column, values[std::int64_t{row} * task.columns + column]);
    }
  }

  void multiply(const GeneralProduct& task) override {
    task.require_valid();
    multiply_all(task);
  }

  void spread(const SpreadRows& task) override { for_each_item(std::span(&task, 1), SpreadItems{&integral_tables()}); }
  void place_elements(std::span<const ElementGaussians> tasks) override { for_each_item(tasks, PlaceElements{}); }
  void add_interaction_gradient(const Interaction& task) override { add_potentials(task); }

  void add_element_gradient(std::span<const ElementGaussians> tasks) override {
    for_each_item(tasks, ElementGradients{&integral_tables()});
  }
};

}  // namespace

std::unique_ptr<ExchangeKernels> make_exchange_kernels() { return std::make_unique<CpuExchangeKernels>(); }

}  // namespace assay::kernels::dft::on_cpu
