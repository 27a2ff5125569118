#pragma once

#include <optional>
#include <string_view>

namespace assay::chem {

inline constexpr int kKrypton = 36;
inline constexpr int kRadon = 86;  ///< The last element that can be computed.
inline constexpr int kLastElement = 118;

constexpr bool is_element(int z) { return z >= 1 && z <= kLastElement; }

/// "X" for a number that is no element's.
std::string_view symbol(int z);

/// The element with this symbol, in any letter case.
std::optional<int> atomic_number(std::string_view symbol);

/// The row of the periodic table, from 1.
int period(int z);

}  // namespace assay::chem
