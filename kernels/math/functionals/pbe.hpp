// Perdew, Burke and Ernzerhof, Phys. Rev. Lett. 77, 3865, with the digits of libxc 101 and 130.
#pragma once

#include "kernels/math/functionals/uniform.hpp"

namespace assay::kernels::dft::xc {

inline constexpr double kPbeBeta = 0.06672455060314922;
inline constexpr double kPbeGamma = (1 - std::numbers::ln2) / (kPi * kPi);

/// Enhancement 1 + mu s^2 / (1 + mu s^2 / kappa).
template <typename Gas>
ASSAY_INLINE auto pbe_exchange(const Gas& gas) {
  constexpr double kKappa = 0.804;
  constexpr double kMu = kPbeBeta * kPi * kPi / 3;
  return gas.spin_average([](const Electrons<typename Gas::Number>& spin) {
    return spin.uniform_exchange() * ((1 + kKappa) - (kKappa * kKappa) / (kKappa + kMu * spin.s2()));
  });
}

/// The gradient on the scale of screening: t^2 = pi k_F s^2 / (4 phi^2).
template <typename Gas>
ASSAY_INLINE auto screened_gradient2(const Gas& gas) {
  return ((kPi / 4) / square(gas.template spin_scaling<2>())) * gas.total.fermi * gas.total.s2();
}

/// rho (e_c + gamma phi^3 ln(1 + (beta / gamma) t^2 (1 + A t^2) / (1 + A t^2 + A^2 t^4)))
template <typename Gas>
ASSAY_INLINE auto pbe_correlation(const Gas& gas) {
  const auto phi = gas.template spin_scaling<2>();
  const auto scale = kPbeGamma * phi * square(phi);
  const auto uniform = perdew_wang(Digits::kFull).energy(gas);
  const auto growth = expm1((-1 / scale) * uniform);  // beta / (gamma A)
  const auto a_t2 = (kPbeBeta / kPbeGamma) * screened_gradient2(gas) / growth;
  const auto rise = a_t2 * (1 + a_t2);
  return gas.total.density * (uniform + scale * log1p(growth * (rise / (1 + rise))));
}

}  // namespace assay::kernels::dft::xc
