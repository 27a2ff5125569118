// HPL-MxP's factorisation. The factors are kept in FP32. Panels and rows of U are rounded to FP16 to be sent and
// multiplied, and both are made by a GEMM with an inverse of the diagonal block's factors.
#include <array>
#include <cmath>
#include <limits>

#include "hpl/factorisation.hpp"
#include "hpl/gmres.hpp"
#include "hpl/substitution.hpp"

namespace assay::hpl {
namespace {

using kernels::Half;
using kernels::Triangle;

/// With sqrt(N) on the diagonal the symmetric part is positive definite, so no pivoting is needed.
kernels::LinearSystem shifted_system(std::int64_t n) { return {n, std::sqrt(static_cast<double>(n))}; }

struct MixedStorage {
  MixedStorage(const Problem& /*problem*/, const Shape& shape, Arena& arena)
      : matrix(arena.matrix<float>(shape.rows, shape.columns)),
        square(arena.matrix<float>(shape.nb, shape.nb)),
        upper_inverse(arena.matrix<Half>(shape.nb, shape.nb)),
        panels{arena.matrix<Half>(shape.nb + shape.rows, shape.nb),
               arena.matrix<Half>(shape.nb + shape.rows, shape.nb)},
        upper{arena.matrix<Half>(shape.nb, shape.widest_half()), arena.matrix<Half>(shape.nb, shape.widest_half())},
        b(arena.array<float>(shape.rows)),
        x(arena.array<float>(shape.columns)) {}

  MatrixView<float> matrix;
  MatrixView<float> square;
  MatrixView<Half> upper_inverse;
  std::array<MatrixView<Half>, 2> panels;  ///< L11^-1, then this rank's rows of L21. Steps alternate between the two.
  std::array<MatrixView<Half>, 2> upper;   ///< The step's rows of U, by side.
  std::span<float> b;
  std::span<float> x;
};

class MixedFactorisation final : public Factorisation {
 public:
  MixedFactorisation(const SolverContext& context, Arena& arena)
      : context_(context), store_(context.problem, context.shape, arena) {}

  /// Scaled to a diagonal near 1, which keeps the factors and their inverses within the range of FP16. The scale of a
  /// preconditioner does not matter to GMRES.
  void generate() override {
    context_.panel_stream.generator().generate(system_, context_.shape.layout, 1 / system_.diagonal_shift,
                                               store_.matrix);
  }

  void factor_panel(const Step& step) override {
    const MatrixView<Half> upper_inverse = reshaped(store_.upper_inverse, step.width, step.width);
    if (step.holds_diagonal()) {
      const MatrixView<float> diagonal = block(store_.matrix, step.top, step.panel);
      const MatrixView<float> square = reshaped(store_.square, step.width, step.width);
      algebra_.factor_unpivoted(diagonal, square);
      algebra_.invert(Triangle::kUnitLower, diagonal, square);
      algebra_.copy(square, lower_inverse(step));
      algebra_.invert(Triangle::kUpper, diagonal, square);
      algebra_.copy(square, upper_inverse);
    }
    context_.grid.column().broadcast(upper_inverse.storage(), step.row_owner);
    const MatrixView<float> below = block(store_.matrix, step.below, step.panel);
    algebra_.copy(below, lower(step));
    algebra_.gemm(1.0F, lower(step), upper_inverse, 0.0F, below);
    algebra_.copy(below, lower(step));
  }

  /// Only the process row of the diagonal block needs L11^-1.
  void broadcast_panel(const Step& step) override {
    context_.grid.row().broadcast((step.top.empty() ? lower(step) : panel(step)).storage(), step.column_owner);
  }

  void prepare_rows(const Step& step, Side side) override {
    const MatrixView<Half> upper = upper_rows(step, side);
    if (!step.top.empty()) {
      const MatrixView<float> top = block(store_.matrix, step.top, columns_of(step, side));
      algebra_.copy(top, upper);
      algebra_.gemm(1.0F, lower_inverse(step), upper, 0.0F, top);
      algebra_.copy(top, upper);
    }
    context_.grid.column().broadcast(upper.storage(), step.row_owner);
  }

  void update(const Step& step, Side side, Range columns) override {
    const std::int64_t origin = columns_of(step, side).begin;
    context_.update_stream.algebra().update(
        lower(step), upper_rows(step, side).column_range(columns.begin - origin, columns.end - origin),
        block(store_.matrix, step.below, columns));
  }

  /// The refinement would repair any finite error.
  void corrupt_last_element() override {
    context_.panel_stream.upload(
        {std::numeric_limits<float>::quiet_NaN()},
        store_.matrix.block(context_.shape.rows - 1, context_.shape.columns - 1, 1, 1).storage());
  }

  Solution solve() override {
    return refine(context_, original_, [this](const Vector& v) { return apply_inverse(v); });
  }

 private:
  [[nodiscard]] MatrixView<Half> panel(const Step& step) const {
    return reshaped(store_.panels.at(step.index % 2), step.width + step.below.size(), step.width);
  }
  [[nodiscard]] MatrixView<Half> lower_inverse(const Step& step) const { return panel(step).row_range(0, step.width); }
  [[nodiscard]] MatrixView<Half> lower(const Step& step) const { return panel(step).rows_from(step.width); }

  [[nodiscard]] MatrixView<Half> upper_rows(const Step& step, Side side) const {
    return reshaped(store_.upper.at(static_cast<std::size_t>(side)), step.width, columns_of(step, side).size());
  }

  Vector apply_inverse(const Vector& v) {
    if (context_.grid.row().rank() == 0) {
      context_.panel_stream.upload(std::vector<float>(v.begin(), v.end()), store_.b);
    } else {
      context_.panel_stream.zero(store_.b);
    }
    substitute(context_, Triangle::kUnitLower, store_.matrix, store_.b, store_.x);
    substitute(context_, Triangle::kUpper, store_.matrix, store_.b, store_.x);
    const std::vector<float> x = context_.panel_stream.download(store_.x);
    return {x.begin(), x.end()};
  }

  const SolverContext& context_;
  MixedStorage store_;
  kernels::LinearSystem system_ = shifted_system(context_.shape.n);
  OriginalSystem original_{context_, system_};
  kernels::LuAlgebra& algebra_ = context_.panel_stream.algebra();
};

}  // namespace

Variant mixed_variant() { return make_variant<MixedFactorisation, MixedStorage>(shifted_system); }

}  // namespace assay::hpl
