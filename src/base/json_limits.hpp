// A JSON tree is copied and freed by recursion, and one that keeps its keys in order takes time in their square.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace assay {

struct JsonLimits {
  std::size_t levels = 32;
  std::size_t keys = 1000;  ///< Of one object.
};

/// Which limit the text exceeds, as in "nests deeper than 32 levels". Call it before the text is parsed.
std::optional<std::string> exceeded_limit(std::string_view json, const JsonLimits& limits = {});

}  // namespace assay
