#include <nlohmann/json.hpp>

#include "tests/support/support.hpp"

namespace assay::test {

nlohmann::json read_json(const std::filesystem::path& path) { return nlohmann::json::parse(read_file(path)); }

}  // namespace assay::test
