// The rates behind the floors of the DFT benchmarks: those of an H100 SXM's data sheet.
#pragma once

namespace assay::h100 {

inline constexpr double kTensorFlops = 66.9e12;
inline constexpr double kVectorFlops = 33.5e12;
inline constexpr double kBytesPerSecond = 3350e9;

/// Operations for a Hermite Gaussian with an auxiliary primitive, as the formulas are written, averaged over def2-SVP.
inline constexpr double kFlopsPerTriple = 130;

}  // namespace assay::h100
