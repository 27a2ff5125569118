// PySCF's cavity: Lebedev points on atomic spheres, which fade out inside the other spheres (SWIG).
#pragma once

#include <span>
#include <vector>

#include "dft/setup/charge_set.hpp"
#include "kernels/api/dft_environment.hpp"

namespace assay::dft {

/// A Lebedev rule, and the Gaussian exponent with which its charges give Born's energy for one sphere (York and
/// Karplus, J. Phys. Chem. A 103, 11060).
struct SurfaceRule {
  int points;
  double zeta;
};

inline constexpr SurfaceRule kCoarseSurface = {110, 4.90101060987};
inline constexpr SurfaceRule kPcmSurface = {302, 4.90498088169};
inline constexpr SurfaceRule kSmdSurface = {590, 4.90624071359};

struct CavityPlan {
  /// An atom with a radius of 0 has no sphere.
  CavityPlan(std::span<const kernels::dft::Point> nuclei, std::span<const int> nuclear_charges,
             std::span<const double> radii, const SurfaceRule& rule);

  std::vector<kernels::dft::CavitySphere> spheres;
  std::vector<kernels::dft::SurfacePoint> points;
  FitPlan charges;
  double extent = 0;
};

}  // namespace assay::dft
