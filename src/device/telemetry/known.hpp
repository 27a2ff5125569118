#pragma once

#include <string>
#include <utility>

namespace assay::device {

/// A fact about a machine, or the reason why it cannot be had.
template <typename T>
struct Known {
  T value{};  ///< Zero or empty unless known.
  std::string why_not = "it was not asked for";

  static Known of(T fact) { return {std::move(fact), {}}; }
  static Known unknown(std::string reason) { return {T{}, std::move(reason)}; }

  [[nodiscard]] bool known() const { return why_not.empty(); }

  template <typename Convert>
  [[nodiscard]] auto map(Convert convert) const {
    using Converted = Known<decltype(convert(value))>;
    return known() ? Converted::of(convert(value)) : Converted::unknown(why_not);
  }
};

}  // namespace assay::device
