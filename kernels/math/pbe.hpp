// PBE for a closed shell (Perdew, Burke and Ernzerhof, Phys. Rev. Lett. 77, 3865), with the digits of libxc 101 and
// 130. Each function gives an energy per volume from the density and sigma, the square of its gradient.
#pragma once

#include <numbers>

#include "kernels/api/dft_grid.hpp"
#include "kernels/math/dual.hpp"
#include "kernels/math/elementary.hpp"

namespace assay::kernels::dft {

inline constexpr double kPbeBeta = 0.06672455060314922;
inline constexpr double kPiSquared = std::numbers::pi * std::numbers::pi;

/// Points with less density than this add nothing.
inline constexpr double kLeastDensity = 1e-14;

/// k_F = (3 pi^2 rho)^(1/3)
template <typename Number>
ASSAY_INLINE Number fermi_wavenumber(const Number& density) {
  return cbrt(3 * kPiSquared * density);
}

/// -3 k_F rho / (4 pi) * (1 + mu s^2 / (1 + mu s^2 / kappa)), with s = |grad rho| / (2 k_F rho).
template <typename Number>
ASSAY_INLINE Number pbe_exchange(const Number& density, const Number& sigma) {
  constexpr double kKappa = 0.804;
  constexpr double kMu = kPbeBeta * kPiSquared / 3;
  const Number scale = fermi_wavenumber(density) * density;
  const Number mu_s2 = (kMu / 4) * sigma / (scale * scale);
  return (-0.75 / std::numbers::pi) * scale * ((1 + kKappa) + (-kKappa * kKappa) / (kKappa + mu_s2));
}

/// The correlation energy per electron of the uniform gas (Perdew and Wang, Phys. Rev. B 45, 13244).
template <typename Number>
ASSAY_INLINE Number uniform_correlation(const Number& seitz_radius) {
  constexpr double kA = 0.0310907;
  const Number root = sqrt(seitz_radius);
  const Number series = root * (7.5957 + root * (3.5876 + root * (1.6382 + 0.49294 * root)));
  return (-2 * kA) * (1 + 0.21370 * seitz_radius) * log1p((0.5 / kA) / series);
}

/// rho (e_c + gamma ln(1 + (beta / gamma) t^2 (1 + A t^2) / (1 + A t^2 + A^2 t^4))), t^2 = pi sigma / (16 k_F rho^2).
template <typename Number>
ASSAY_INLINE Number pbe_correlation(const Number& density, const Number& sigma) {
  constexpr double kGamma = (1 - std::numbers::ln2) / kPiSquared;
  constexpr double kSeitzTimesFermi = 1.9191582926775128;  // (9 pi / 4)^(1/3)
  const Number inverse_fermi = 1 / fermi_wavenumber(density);
  const Number uniform = uniform_correlation(kSeitzTimesFermi * inverse_fermi);
  const Number t2 = (std::numbers::pi / 16) * sigma * inverse_fermi / (density * density);
  const Number growth = expm1((-1 / kGamma) * uniform);  // beta / (gamma A)
  const Number a_t2 = (kPbeBeta / kGamma) * t2 / growth;
  const Number rise = a_t2 * (1 + a_t2);
  return density * (uniform + kGamma * log1p(growth * rise / (1 + rise)));
}

/// Replaces a point's density and gradient by the weighted derivatives of the energy by them.
ASSAY_INLINE void evaluate_point(const GridPass& task, std::int64_t index) {
  const Field in = task.fields[index];
  Dual<2> energy;
  if (in.scalar >= kLeastDensity) {
    const auto density = Dual<2>::variable(in.scalar, 0);
    const auto sigma = Dual<2>::variable(dot(in.vector, in.vector), 1);
    energy = pbe_exchange(density, sigma) + pbe_correlation(density, sigma);
  }
  const double weight = task.grid.weights[index];
  const double factor = 2 * weight * energy.slopes[1];
  task.fields[index] = {weight * energy.slopes[0],
                        {factor * in.vector[0], factor * in.vector[1], factor * in.vector[2]}};
  task.energy_density[index] = energy.value;
}

}  // namespace assay::kernels::dft
