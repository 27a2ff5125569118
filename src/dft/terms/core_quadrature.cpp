#include "dft/terms/core_quadrature.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace assay::dft {
namespace {

using chem::PotentialTerm;
using kernels::dft::Primitive;
using Terms = std::vector<PotentialTerm>;

/// r^2 exp(-a r^2) = -d/da exp(-a r^2), by a central difference of eighth order.
void add_square(const PotentialTerm& term, std::vector<Primitive>& gaussians) {
  constexpr std::array kDifference = {4.0 / 5, -1.0 / 5, 4.0 / 105, -1.0 / 280};
  const double step = 0.02 * term.exponent;
  double shift = 0;
  for (const double weight : kDifference) {
    shift += step;
    gaussians.push_back({term.exponent - shift, term.coefficient * weight / step});
    gaussians.push_back({term.exponent + shift, -term.coefficient * weight / step});
  }
}

/// r^(-2v) is the integral of s^v exp(-s r^2) / Gamma(v) over ln s (continued to v = -1/2), by the trapezoid rule.
/// The nodes left out are geometric series. Those above are summed as delta functions into the last node; those below
/// are linear in r^2, and are shared between the first node and s = 0.
void add_power(const PotentialTerm& term, std::vector<Primitive>& gaussians) {
  constexpr double kStep = 0.36;
  const double v = -term.power / 2.0;
  const double first = term.exponent * (term.power > 0 ? 1e-7 : 1e-5);
  const double last = std::max(term.exponent, 1e3) * (term.power == -2 ? 1e9 : 1e6);
  const auto weight = [&](double s) { return term.coefficient * kStep * std::pow(s, v) / std::tgamma(v); };
  const auto series = [](double power) { return 1 / std::expm1(power * kStep); };
  gaussians.push_back({term.exponent, weight(first) * (series(v) - series(v + 1))});
  gaussians.push_back({term.exponent + first, weight(first) * (1 + series(v + 1))});
  const auto nodes = static_cast<int>(std::log(last / first) / kStep);
  for (int n = 1; n <= nodes; ++n) {
    const double s = first * std::exp(n * kStep);
    gaussians.push_back({term.exponent + s, weight(s) * (n == nodes ? 1 + series(1.5 - v) : 1)});
  }
}

std::vector<Primitive> as_gaussians(const Terms& terms) {
  std::vector<Primitive> gaussians;
  for (const PotentialTerm& term : terms) {
    if (term.power == 0) {
      gaussians.push_back({term.exponent, term.coefficient});
    } else if (term.power == 2) {
      add_square(term, gaussians);
    } else {
      add_power(term, gaussians);
    }
  }
  return gaussians;
}

/// r^2 U(r) of one term.
double radial_density(const PotentialTerm& term, double r) {
  return term.coefficient * std::pow(r, term.power + 2) * std::exp(-term.exponent * r * r);
}

struct Node {
  double radius;
  double width;
};

/// An upper bound on |r^2 U_l(r)|.
double strength(const std::vector<Terms>& projected, double r) {
  double sum = 0;
  for (const Terms& terms : projected) {
    for (const PotentialTerm& term : terms) sum += std::abs(radial_density(term, r));
  }
  return sum;
}

/// The trapezoid rule in x, with r = s ln(1 + e^x). Near the nucleus the nodes are geometric, for its own tight shells.
/// Farther out they are even, for those of other atoms, and closer where the potential is still felt a bond away.
std::vector<Node> radial_nodes(const std::vector<Terms>& projected, double least_exponent) {
  constexpr double kStep = 0.15;
  constexpr double kBondBohr = 3;
  const double scale = strength(projected, kBondBohr) > 1e-2 ? 0.1 : 0.25;
  const double last_peak = std::sqrt(2 / least_exponent);
  std::vector<Node> nodes;
  for (int n = -250;; ++n) {
    const double x = n * kStep;
    const Node node = {scale * (std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)))),
                       scale * kStep / (1 + std::exp(-x))};
    const double negligible = x < 0 ? 1e-16 : 1e-12;  // Orbitals are largest at the nucleus.
    if (strength(projected, node.radius) * node.width > negligible) {
      nodes.push_back(node);
    } else if (node.radius > last_peak) {
      return nodes;
    }
  }
}

double least_exponent_of(const chem::CorePotential& potential) {
  double least = std::numeric_limits<double>::max();
  for (const PotentialTerm& term : potential.local) least = std::min(least, term.exponent);
  for (const Terms& terms : potential.projected) {
    for (const PotentialTerm& term : terms) least = std::min(least, term.exponent);
  }
  return least;
}

}  // namespace

CoreQuadrature::CoreQuadrature(const chem::CorePotential& potential)
    : local(as_gaussians(potential.local)), least_exponent(least_exponent_of(potential)) {
  const std::vector<Node> nodes = radial_nodes(potential.projected, least_exponent);
  for (const Node& node : nodes) radii.push_back(node.radius);
  int harmonics = 1;
  for (const Terms& terms : potential.projected) {
    for (const Node& node : nodes) {
      double sum = 0;
      for (const PotentialTerm& term : terms) sum += radial_density(term, node.radius);
      weights.push_back(4 * std::numbers::pi * harmonics * sum * node.width);
    }
    harmonics += 2;
  }
}

}  // namespace assay::dft
