// A functional as a mixture of the formulas that both backends have.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "kernels/api/dft_functional.hpp"
#include "kernels/api/stream.hpp"

namespace assay::kernels::dft {

/// The power series of a range-separated B97 functional.
struct B97Series {
  double omega = 0;
  std::array<double, 5> exchange{};
  std::array<double, 5> same_spin{};
  std::array<double, 5> opposite_spin{};
};

/// Each family has kernels of its own, so that PBE does not pay for the registers of the others.
enum class Family : std::uint8_t { kPbe, kGga, kMetaGga };

/// The weight of each formula.
struct Recipe {
  double pbe_exchange = 0;
  double pbe_correlation = 0;

  double slater = 0;
  double vwn5 = 0;
  double vwn_rpa = 0;
  double becke88 = 0;
  double lyp = 0;
  double b97 = 0;
  B97Series b97_series{};

  double r2scan_exchange = 0;
  double r2scan_correlation = 0;
  double wb97m = 0;

  Family family = Family::kPbe;
};

struct Vv10Parameters {
  double b = 0;
  double c = 0;
};

namespace on_cpu {
std::unique_ptr<FunctionalKernels> make_functional_kernels(const Recipe& recipe, const Vv10Parameters& vv10);
}

namespace on_cuda {
std::unique_ptr<FunctionalKernels> make_functional_kernels(Stream& stream, const Recipe& recipe,
                                                           const Vv10Parameters& vv10);
}

}  // namespace assay::kernels::dft
