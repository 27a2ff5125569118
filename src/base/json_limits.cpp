#include "base/json_limits.hpp"

#include <fmt/core.h>

#include <vector>

namespace assay {

std::optional<std::string> exceeded_limit(std::string_view json, const JsonLimits& limits) {
  std::vector<std::size_t> keys;  // Of each open object or array.
  bool in_string = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      i += c == '\\' ? 1 : 0;
    } else if (c == '{' || c == '[') {
      if (keys.size() == limits.levels) return fmt::format("nests deeper than {} levels", limits.levels);
      keys.push_back(0);
    } else if ((c == '}' || c == ']') && !keys.empty()) {
      keys.pop_back();
    } else if (c == ':' && !keys.empty() && ++keys.back() > limits.keys) {
      return fmt::format("has an object of more than {} keys", limits.keys);
    }
  }
  return std::nullopt;
}

}  // namespace assay
