// What the readers refuse, so that a damaged file cannot take all memory or time. docs/formats.md states them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace assay::dataset {

inline constexpr std::int64_t kMostAtoms = 10'000;
inline constexpr std::int64_t kMostMolecules = 200'000'000;
inline constexpr std::int64_t kLongestTextBytes = std::int64_t{1} << 20;  ///< In an array, or an array's header.
inline constexpr int kMostNpzArrays = 1000;
inline constexpr std::int64_t kLargestUnpackedBytes = std::int64_t{32} << 30;  ///< Of an array, or of a temporary copy.
inline constexpr std::int64_t kLargestRecordBytes = std::int64_t{64} << 20;  ///< A row of a database, or a JSON object.
inline constexpr std::size_t kMostKeyBytes = std::size_t{256}
                                             << 10U;  ///< Of a molecule; XYZ must hold them in one line.
inline constexpr int kDeepestJson = 64;
inline constexpr int kDeepestGroup = 8;
inline constexpr int kMostPackingLayers = 4;

/// Per-atom arrays beyond these are dropped: the values for one atom, and the different arrays in one input.
inline constexpr int kWidestAtomArray = 9;
inline constexpr int kMostAtomArrays = 64;

/// For what must be in memory at once: a block of rows, a chunk of an HDF5 dataset, or an .npz array in Fortran order.
inline constexpr std::int64_t kLargestPieceBytes = std::int64_t{1} << 30;

}  // namespace assay::dataset
