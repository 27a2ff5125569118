#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace assay::models {

inline constexpr std::size_t kMostJsonBytes = std::size_t{64} << 20U;

/// The object that `text` holds. Throws InputError, which starts with `place`.
nlohmann::json parse_json_object(const std::string& text, const std::string& place);

nlohmann::json read_json_object(const std::filesystem::path& path);

}  // namespace assay::models
