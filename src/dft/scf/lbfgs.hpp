// Limited-memory BFGS with backtracking (Nocedal, Math. Comput. 35, 773), for a caller who evaluates one point at a
// time.
#pragma once

#include <deque>
#include <vector>

namespace assay::dft {

class Lbfgs {
 public:
  using Vector = std::vector<double>;

  struct Move {
    bool accepted;  ///< The point just evaluated is the new base. If not, the old base stays.
    Vector step;    ///< From the base.
  };

  /// Takes the value and the gradient at the last step's end, and a positive estimate of the Hessian's diagonal.
  /// A rise below `noise` is not held against a step.
  Move next(double value, const Vector& gradient, const Vector& curvature, double noise);

 private:
  struct Secant {
    Vector step;
    Vector gradient_change;
  };

  [[nodiscard]] Vector direction(const Vector& curvature) const;

  std::deque<Secant> secants_;  ///< Newest first.
  double value_ = 0;
  Vector gradient_;
  Vector step_;
  double reach_ = 0.3;
};

}  // namespace assay::dft
