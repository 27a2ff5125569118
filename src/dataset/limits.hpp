// What the readers refuse, so that a damaged file cannot take all memory or time. FileMetadata in docs/datasets.md.
#pragma once

#include <cstdint>

namespace assay::dataset {

inline constexpr std::int64_t kMostAtoms = 10'000;
inline constexpr std::int64_t kMostMolecules = 200'000'000;
inline constexpr std::int64_t kLongestTextBytes = std::int64_t{1} << 20;  ///< In an array, or an array's header.
inline constexpr int kMostNpzArrays = 1000;
inline constexpr std::int64_t kLargestUnpackedBytes = std::int64_t{32} << 30;

/// Per-atom arrays beyond these are dropped: the values for one atom, and the different arrays in one input.
inline constexpr int kWidestAtomArray = 9;
inline constexpr int kMostAtomArrays = 64;

/// For what must be in memory at once: a block of rows, a chunk of an HDF5 dataset, or an .npz array in Fortran order.
inline constexpr std::int64_t kLargestPieceBytes = std::int64_t{1} << 30;

}  // namespace assay::dataset
