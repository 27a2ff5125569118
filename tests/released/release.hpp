// The files that release 0.1.0 wrote, as scripts/make_released_fixtures.py stored them. They are never made again.
#pragma once

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "tests/support/support.hpp"

namespace assay::test {

/// For values that are computed again. The SCFs stop at a gradient below sqrt(conv_tol), which is this.
inline constexpr double kScfTolerance = 1e-6;

/// Every key of `released` must be in `today`, and hold the same kind of value.
void expect_released_keys(const nlohmann::json& released, const nlohmann::json& today);

/// Runs in a scratch copy of the release's folder.
class Released : public testing::Test {
 public:
  ~Released() override;

 protected:
  Released();

  /// The file as it is stored, whatever a test has done to its copy.
  static std::filesystem::path stored(const std::string& name);

  /// Repeats a launch of commands.json, with `more` arguments, and returns its JSON result.
  static nlohmann::json launch(const std::string& name, int exit_code, const std::vector<std::string>& more = {});

  /// The launch must end as it did in the release, and write all the keys that it wrote there.
  static nlohmann::json expect_as_released(const std::string& name);

 private:
  ScratchFolder folder_;
  std::filesystem::path former_directory_ = std::filesystem::current_path();
};

}  // namespace assay::test
