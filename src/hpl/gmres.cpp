#include "hpl/gmres.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace assay::hpl {
namespace {

void add_multiple(double factor, const Vector& from, Vector& to) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] += factor * from[i];
}

/// The least-squares problem in H, kept triangular by Givens rotations.
class LeastSquares {
 public:
  explicit LeastSquares(double b_norm) : target_{b_norm} {}

  void add_column(Vector column) {
    const std::size_t last = columns_.size();
    for (std::size_t i = 0; i < last; ++i) rotations_[i].apply(column[i], column[i + 1]);
    const double length = std::hypot(column[last], column[last + 1]);
    rotations_.push_back({column[last] / length, column[last + 1] / length});
    column[last] = length;
    target_.push_back(0);
    rotations_.back().apply(target_[last], target_[last + 1]);
    columns_.push_back(std::move(column));
  }

  [[nodiscard]] Vector solution() const {
    Vector y(target_.begin(), target_.end() - 1);
    for (std::size_t j = y.size(); j-- > 0;) {
      y[j] /= columns_[j][j];
      for (std::size_t i = 0; i < j; ++i) y[i] -= columns_[j][i] * y[j];
    }
    return y;
  }

 private:
  struct Rotation {
    double cosine;
    double sine;

    void apply(double& upper, double& lower) const {
      const double rotated = (cosine * upper) + (sine * lower);
      lower = (cosine * lower) - (sine * upper);
      upper = rotated;
    }
  };

  std::vector<Vector> columns_;
  std::vector<Rotation> rotations_;
  Vector target_;
};

/// Orthonormalises `w` against the basis by modified Gram-Schmidt and appends it. Returns its coefficients.
Vector extend_basis(Grid& grid, std::vector<Vector>& basis, Vector w) {
  const auto dot_with_w = [&](const Vector& v) {
    return grid.sum_over_rows(std::inner_product(v.begin(), v.end(), w.begin(), 0.0));
  };
  Vector coefficients;
  for (const Vector& v : basis) {
    coefficients.push_back(dot_with_w(v));
    add_multiple(-coefficients.back(), v, w);
  }
  coefficients.push_back(std::sqrt(dot_with_w(w)));
  for (double& entry : w) entry /= coefficients.back();
  basis.push_back(std::move(w));
  return coefficients;
}

}  // namespace

Solution refine(const SolverContext& context, OriginalSystem& system, const Preconditioner& precondition) {
  const double goal = std::min(context.problem.threshold, kStandardThreshold);
  std::vector<Vector> basis;
  std::vector<Vector> directions;
  LeastSquares least_squares(extend_basis(context.grid, basis, system.b()).front());
  Solution solution{Vector(context.shape.columns), 0};
  while (solution.iterations < context.problem.max_iterations) {
    ++solution.iterations;
    directions.push_back(precondition(basis.back()));
    const Vector column = extend_basis(context.grid, basis, system.multiply(directions.back()));
    least_squares.add_column(column);
    const Vector weights = least_squares.solution();
    std::ranges::fill(solution.x, 0.0);
    for (std::size_t j = 0; j < weights.size(); ++j) add_multiple(weights[j], directions[j], solution.x);
    const bool can_go_on = column.back() > 0;  // False for NaN too.
    if (!can_go_on || system.accuracy(solution.x).residual < goal) break;
  }
  return solution;
}

}  // namespace assay::hpl
