#include "dft/scf/lbfgs.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace assay::dft {
namespace {

using Vector = Lbfgs::Vector;

constexpr std::size_t kSecants = 30;
constexpr double kLongestStep = 0.6;

double inner(const Vector& a, const Vector& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

void add(Vector& sum, double factor, const Vector& term) {
  for (std::size_t n = 0; n < sum.size(); ++n) sum[n] += factor * term[n];
}

void scale(Vector& vector, double factor) {
  for (double& value : vector) value *= factor;
}

}  // namespace

Vector Lbfgs::direction(const Vector& curvature) const {
  Vector result = gradient_;
  Vector shares;
  for (const auto& [step, change] : secants_) {
    shares.push_back(inner(step, result) / inner(step, change));
    add(result, -shares.back(), change);
  }
  for (std::size_t n = 0; n < result.size(); ++n) result[n] /= curvature[n];
  for (std::size_t n = secants_.size(); n-- > 0;) {
    const auto& [step, change] = secants_[n];
    add(result, shares[n] - inner(change, result) / inner(step, change), step);
  }
  scale(result, -1);
  return result;
}

Lbfgs::Move Lbfgs::next(double value, const Vector& gradient, const Vector& curvature, double noise) {
  bool concave = false;
  if (!step_.empty()) {
    const double slope = inner(gradient_, step_);
    if (!(value <= value_ + noise)) {  // Back to the minimum of the parabola through both points.
      scale(step_, std::clamp(-slope / (2 * (value - value_ - slope)), 0.1, 0.5));
      reach_ = std::max(2 * std::sqrt(inner(step_, step_)), reach_ / 2);
      return {false, step_};
    }
    Vector change = gradient;
    add(change, -1, gradient_);
    concave = inner(step_, change) <= 0;
    if (!concave) secants_.push_front({step_, std::move(change)});
    if (secants_.size() > kSecants) secants_.pop_back();
    reach_ = std::min(1.5 * reach_, kLongestStep);
  }
  const double last_length = std::sqrt(inner(step_, step_));
  value_ = value;
  gradient_ = gradient;
  step_ = direction(curvature);
  // Near a saddle the gradient is small but the way down is long, so the steps there keep growing.
  const double length = std::sqrt(inner(step_, step_));
  if (length > 0) scale(step_, std::min(reach_, std::max(length, concave ? 3 * last_length : 0)) / length);
  return {true, step_};
}

}  // namespace assay::dft
