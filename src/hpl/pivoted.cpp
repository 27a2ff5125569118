// HPL's factorisation. The matrix is row-major, so a row exchange moves contiguous memory. Since b is eliminated with
// A, L is neither stored nor swapped once its step is over.
#include <algorithm>
#include <array>

#include "hpl/factorisation.hpp"
#include "hpl/halving.hpp"
#include "hpl/panel.hpp"
#include "hpl/substitution.hpp"

namespace assay::hpl {
namespace {

using kernels::Triangle;

/// L11 is applied through the inverses of its diagonal blocks of this size, which makes the triangular solve all GEMM.
/// Up to this size that is as accurate as substitution.
constexpr std::int64_t kInverseBlock = 256;

kernels::LinearSystem hpl_system(std::int64_t n) { return {n, 0}; }

struct PivotedStorage {
  PivotedStorage(const Problem& problem, const Shape& shape, Arena& arena)
      : matrix(arena.matrix<double>(shape.rows, shape.stored_columns)),
        panels(problem, shape, arena),
        lower{arena.matrix<double>(shape.nb, shape.rows), arena.matrix<double>(shape.nb, shape.rows)},
        inverses(arena.matrix<double>(shape.nb, std::min(shape.nb, kInverseBlock))),
        moves(arena.array<kernels::RowMove>(shape.nb)),
        pivot_rows(arena.matrix<double>(shape.nb, shape.widest_half())),
        upper{arena.matrix<double>(shape.nb, shape.widest_half()), arena.matrix<double>(shape.nb, shape.widest_half())},
        b(arena.array<double>(shape.rows)),
        x(arena.array<double>(shape.columns)) {}

  MatrixView<double> matrix;
  PanelSpace panels;
  std::array<MatrixView<double>, 2> lower;  ///< L21 transposed. Steps alternate between the two.
  MatrixView<double> inverses;
  std::span<kernels::RowMove> moves;
  MatrixView<double> pivot_rows;
  std::array<MatrixView<double>, 2> upper;  ///< The step's rows of U, by side.
  std::span<double> b;
  std::span<double> x;
};

class PivotedFactorisation final : public Factorisation {
 public:
  PivotedFactorisation(const SolverContext& context, Arena& arena)
      : context_(context), store_(context.problem, context.shape, arena) {}

  void generate() override {
    context_.panel_stream.generator().generate(hpl_system(context_.shape.n), context_.shape.layout, store_.matrix);
  }

  void factor_panel(const Step& step) override { factor_pivoted_panel(context_, store_.panels, store_.matrix, step); }

  [[nodiscard]] bool panel_needs_idle_device(const Step& step) const override { return !gathers_panel(context_, step); }

  void broadcast_panel(const Step& step) override {
    const MatrixView<double> panel = store_.panels.panel(step);
    const std::span<std::int64_t> pivots = store_.panels.pivots.first(step.width);
    context_.grid.row().broadcast(pivots, step.column_owner);
    context_.grid.row().broadcast(panel.storage(), step.column_owner);
    algebra_.transpose(panel.rows_from(step.width), lower_transposed(step));
    pivoting_.plan_moves(pivots, step.first, store_.moves);
    for (std::int64_t begin = 0; begin < step.width; begin += kInverseBlock) {
      const Range rows{begin, std::min(begin + kInverseBlock, step.width)};
      algebra_.invert(Triangle::kUnitLower, block(panel, rows, rows), inverse_of(rows));
    }
  }

  void prepare_rows(const Step& step, Side side) override {
    const Range columns = columns_of(step, side);
    const MatrixView<double> local = store_.matrix.column_range(columns.begin, columns.end);
    const MatrixView<double> top = local.row_range(step.top.begin, step.top.end);
    const MatrixView<double> pivot_rows = reshaped(store_.pivot_rows, step.width, columns.size());
    const MatrixView<double> upper = upper_rows(step, side);

    // Each pivot row is on one rank and zero on the others, so a sum collects them, and the host need not know where
    // they lie.
    pivoting_.gather_rows(store_.moves, context_.shape.layout.rows, local, pivot_rows);
    context_.grid.column().all_reduce(pivot_rows.storage());
    pivoting_.scatter_rows(store_.moves, context_.shape.layout.rows, share_top_rows(step, top, upper), local);
    solve_lower(store_.panels.panel(step), pivot_rows, upper);
    if (!top.empty()) algebra_.copy(upper, top);
  }

  void update(const Step& step, Side side, Range columns) override {
    const std::int64_t origin = columns_of(step, side).begin;
    context_.update_stream.algebra().update(
        lower_transposed(step), upper_rows(step, side).column_range(columns.begin - origin, columns.end - origin),
        block(store_.matrix, step.below, columns));
  }

  void corrupt_last_element() override {
    context_.panel_stream.upload(
        {1e6}, store_.matrix.block(context_.shape.rows - 1, context_.shape.columns - 1, 1, 1).storage());
  }

  Solution solve() override {
    const Shape& shape = context_.shape;
    context_.panel_stream.zero(store_.b);
    algebra_.copy(store_.matrix.columns_from(shape.columns), as_column(store_.b));
    substitute(context_, Triangle::kUpper, store_.matrix, store_.b, store_.x);
    return {context_.panel_stream.download(store_.x), 0};
  }

 private:
  [[nodiscard]] MatrixView<double> lower_transposed(const Step& step) const {
    return reshaped(store_.lower.at(step.index % 2), step.width, step.below.size());
  }

  [[nodiscard]] MatrixView<double> upper_rows(const Step& step, Side side) const {
    return reshaped(store_.upper.at(static_cast<std::size_t>(side)), step.width, columns_of(step, side).size());
  }

  [[nodiscard]] MatrixView<double> inverse_of(Range rows) const {
    return block(store_.inverses, rows, {0, rows.size()});
  }

  /// The rows that the pivot rows displace, for all of the process column.
  MatrixView<double> share_top_rows(const Step& step, MatrixView<double> top, MatrixView<double> spare) {
    if (context_.grid.column().size() == 1) return top;
    algebra_.copy(top, spare);
    context_.grid.column().broadcast(spare.storage(), step.row_owner);
    return spare;
  }

  /// upper = L11^-1 rows. Overwrites `rows`.
  void solve_lower(MatrixView<double> panel, MatrixView<double> rows, MatrixView<double> upper) {
    const Range all{0, rows.columns};
    by_halves(
        rows.rows, kInverseBlock,
        [&](Range own) { algebra_.gemm(1.0, inverse_of(own), block(rows, own, all), 0.0, block(upper, own, all)); },
        [&](Range solved, Range next) {
          algebra_.gemm(-1.0, block(panel, next, solved), block(upper, solved, all), 1.0, block(rows, next, all));
        });
  }

  const SolverContext& context_;
  PivotedStorage store_;
  kernels::LuAlgebra& algebra_ = context_.panel_stream.algebra();
  kernels::LuPivoting& pivoting_ = context_.panel_stream.pivoting();
};

}  // namespace

Variant pivoted_variant() { return make_variant<PivotedFactorisation, PivotedStorage>(hpl_system); }

}  // namespace assay::hpl
