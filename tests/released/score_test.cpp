#include "tests/released/hdf5_contents.hpp"
#include "tests/released/release.hpp"

namespace assay::test {
namespace {

/// The versions of assay and libxc are part of the key of a cached SCF.
bool has_same_versions(const nlohmann::json& score, const nlohmann::json& other) {
  return score.at("method").at("version") == other.at("method").at("version") &&
         score.at("method").at("libxc_version") == other.at("method").at("libxc_version");
}

std::filesystem::path run_folder_in(const std::filesystem::path& cache) {
  for (const auto& entry : std::filesystem::directory_iterator(cache)) {
    if (entry.path().filename().string().starts_with("run-")) return entry;
  }
  throw std::runtime_error(cache.string() + " holds no unfinished run");
}

TEST_F(Released, TheScoreCacheSavesEveryScfOfItsVersions) {
  for (const char* output : {"summary.json", "scores.h5"}) std::filesystem::remove(output);
  const nlohmann::json today = expect_as_released("score").at("score");
  EXPECT_EQ(today.at("computed"), 4);
  EXPECT_EQ(today.at("fresh_scf_cached"),
            has_same_versions(today, read_json(stored("score.json")).at("score")) ? 4 : 0);
  expect_released_keys(read_json(stored("summary.json")), read_json("summary.json"));
  expect_released_contents(stored("scores.h5"), "scores.h5", kScfTolerance);
}

// A run's folder is named after the absolute paths of its inputs. A launch that stops at once makes the folder for
// this place, and the stored files then replace its own.
TEST_F(Released, AnInterruptedScoreComputesOnlyWhatIsMissing) {
  namespace fs = std::filesystem;
  fs::remove_all("stopped_cache");
  launch("score_stopped", 75, {"--time-limit", "0.001s"});
  const fs::path run = run_folder_in("stopped_cache");
  fs::remove_all(run);
  fs::copy(run_folder_in(stored("stopped_cache")), run);

  const nlohmann::json today = launch("score_stopped", 1, {"--per-molecule", "continued.h5"}).at("score");
  EXPECT_EQ(today.at("scored"), 4);
  EXPECT_EQ(today.at("computed"), 2);
  expect_released_contents(stored("scores.h5"), "continued.h5", kScfTolerance);
}

}  // namespace
}  // namespace assay::test
