#include "hpl/original.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

namespace assay::hpl {
namespace {

constexpr double kUnitRoundoff = 0x1p-53;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::span<double> all_of(device::Buffer<double>& buffer) {
  return {buffer.data(), static_cast<std::size_t>(buffer.size())};
}

}  // namespace

OriginalSystem::OriginalSystem(const SolverContext& context, kernels::LinearSystem system)
    : context_(context),
      system_(system),
      b_(context.shape.rows),
      x_(context.device, context.shape.columns),
      sums_(context.device, 2 * context.shape.rows) {
  for (std::int64_t i = 0; i < context.shape.rows; ++i) {
    b_[i] = system.entry(context.shape.layout.rows.to_global(i), system.n);
  }
}

Vector OriginalSystem::multiply(const Vector& x) {
  const std::span<double> sums = all_of(sums_);
  context_.panel_stream.upload(x, all_of(x_));
  context_.panel_stream.generator().multiply(system_, context_.shape.layout, all_of(x_), sums.first(b_.size()),
                                             sums.last(b_.size()));
  context_.grid.row().all_reduce(sums);
  return context_.panel_stream.download(sums.first(b_.size()));
}

Accuracy OriginalSystem::accuracy(const Vector& x) {
  Vector error = multiply(x);
  std::ranges::transform(error, b_, error.begin(), std::minus{});
  const double error_norm = norm_inf(error);
  const double a_norm = norm_inf(context_.panel_stream.download(all_of(sums_).last(b_.size())));
  const double x_norm = norm_inf(x);
  const double scale = kUnitRoundoff * ((a_norm * x_norm) + norm_inf(b_)) * static_cast<double>(system_.n);
  return {std::isfinite(scale) ? error_norm / scale : kInfinity, x_norm};
}

double OriginalSystem::norm_inf(const Vector& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::isnan(value) ? kInfinity : std::abs(value));
  return context_.grid.max(largest);
}

}  // namespace assay::hpl
