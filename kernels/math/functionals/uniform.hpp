// The correlation energy per electron of the uniform gas, in the fits of Perdew and Wang (Phys. Rev. B 45, 13244) and
// of Vosko, Wilk and Nusair (Can. J. Phys. 58, 1200).
#pragma once

#include <cstdint>

#include "kernels/math/functionals/gas.hpp"

namespace assay::kernels::dft::xc {

/// Perdew and Wang's constants as printed (libxc 12), or with the further digits that PBE uses (libxc 13).
enum class Digits : std::uint8_t { kPrinted, kFull };

/// f''(0) of polarization_weight().
inline constexpr double kSpinCurvature = 1.7099209341613656;

/// f(zeta) = ((1 + zeta)^(4/3) + (1 - zeta)^(4/3) - 2) / (2^(4/3) - 2)
template <typename Gas>
ASSAY_INLINE auto polarization_weight(const Gas& gas) {
  return (1 / (kCubeRootOfTwo - 1)) * (gas.template spin_scaling<4>() - 1);
}

/// Three fits in r_s: e = e_0 + stiffness f (1 - zeta^4) + (e_1 - e_0) f zeta^4.
template <typename Fit>
struct SpinFits {
  Fit unpolarized;
  Fit polarized;
  Fit stiffness;
  double stiffness_scale;

  /// `curve` maps a fit and r_s to its value, or to its derivative.
  template <typename Gas, typename Curve>
  [[nodiscard]] ASSAY_INLINE typename Gas::Number interpolate(const Gas& gas, const Curve& curve) const {
    using Number = typename Gas::Number;
    const Number radius = gas.total.seitz_radius();
    const auto at = [&](const Fit& fit) { return through(radius, [&](const Dual<1>& r) { return curve(fit, r); }); };
    const Number base = at(unpolarized);
    if constexpr (Gas::kPolarized) {
      const Number zeta4 = gas.zeta4();
      return base + polarization_weight(gas) *
                        (stiffness_scale * at(stiffness) * (1 - zeta4) + (at(polarized) - base) * zeta4);
    } else {
      return base;
    }
  }

  template <typename Gas>
  [[nodiscard]] ASSAY_INLINE typename Gas::Number energy(const Gas& gas) const {
    return interpolate(gas, [](const Fit& fit, const Dual<1>& radius) { return fit.energy(radius); });
  }
};

/// -2 a (1 + alpha r) ln(1 + 1 / (2 a q)), q = sum_n beta_n r^(n/2)
struct PerdewWangFit {
  double a, alpha, beta1, beta2, beta3, beta4;

  [[nodiscard]] ASSAY_INLINE Dual<1> series(const Dual<1>& root) const {
    return root * polynomial(std::array{beta1, beta2, beta3, beta4}, root);
  }

  [[nodiscard]] ASSAY_INLINE Dual<1> energy(const Dual<1>& radius) const {
    return (-2 * a) * (1 + alpha * radius) * log1p((0.5 / a) / series(sqrt(radius)));
  }

  /// r de/dr
  [[nodiscard]] ASSAY_INLINE Dual<1> scaled_slope(const Dual<1>& radius) const {
    const Dual<1> root = sqrt(radius);
    const Dual<1> q = series(root);
    const Dual<1> scaled_q_slope = root * polynomial(std::array{0.5 * beta1, beta2, 1.5 * beta3, 2 * beta4}, root);
    return (-2 * a * alpha) * radius * log1p((0.5 / a) / q) +
           (1 + alpha * radius) * scaled_q_slope / (q * (0.5 / a + q));
  }
};

constexpr SpinFits<PerdewWangFit> perdew_wang(Digits digits) {
  const bool full = digits == Digits::kFull;
  return {{full ? 0.0310907 : 0.031091, 0.21370, 7.5957, 3.5876, 1.6382, 0.49294},
          {full ? 0.01554535 : 0.015545, 0.20548, 14.1189, 6.1977, 3.3662, 0.62517},
          {full ? 0.0168869 : 0.016887, 0.11125, 10.357, 3.6231, 0.88026, 0.49671},
          -1 / (full ? kSpinCurvature : 1.709921)};
}

/// With x = sqrt(r), X(x) = x^2 + b x + c, Q = sqrt(4c - b^2) and t = atan(Q / (2x + b)):
/// a (ln(x^2 / X) + 2 b t / Q - b x0 / X(x0) (ln((x - x0)^2 / X) + 2 (b + 2 x0) t / Q))
struct VwnFit {
  double a, b, c, x0;

  [[nodiscard]] ASSAY_INLINE Dual<1> energy(const Dual<1>& radius) const {
    const double q = std::sqrt(4 * c - b * b);
    const double share = b * x0 / (x0 * x0 + b * x0 + c);
    const Dual<1> x = sqrt(radius);
    const Dual<1> inverse = 1 / (c + radius + b * x);
    return a * (log(radius * inverse) - share * log(square(x - x0) * inverse) +
                (2 * (b - share * (b + 2 * x0)) / q) * atan(q / (b + 2 * x)));
  }
};

template <typename Gas>
ASSAY_INLINE auto vwn5_correlation(const Gas& gas) {
  constexpr SpinFits<VwnFit> kFits = {{0.0310907, 3.72744, 12.9352, -0.10498},
                                      {0.01554535, 7.06042, 18.0578, -0.32500},
                                      {-1 / (6 * kPi * kPi), 1.13107, 13.0045, -0.0047584},
                                      1 / kSpinCurvature};
  return gas.total.density * kFits.energy(gas);
}

/// The fit to the random-phase approximation, which Gaussian's B3LYP uses: e_0 + (e_1 - e_0) f.
template <typename Gas>
ASSAY_INLINE auto vwn_rpa_correlation(const Gas& gas) {
  const auto radius = gas.total.seitz_radius();
  const auto at = [&](const VwnFit& fit) { return through(radius, [&](const Dual<1>& r) { return fit.energy(r); }); };
  auto energy = at({0.0310907, 13.0720, 42.7198, -0.409286});
  if constexpr (Gas::kPolarized) {
    energy += polarization_weight(gas) * (at({0.01554535, 20.1231, 101.578, -0.743294}) - energy);
  }
  return gas.total.density * energy;
}

}  // namespace assay::kernels::dft::xc
