// Runs of `assay score` on the fixtures, for both backends.
#pragma once

#include <nlohmann/json.hpp>

#include "tests/support/expect.hpp"
#include "tests/support/support.hpp"

namespace assay::test {

inline std::string score_fixture(const std::string& name) { return source_path("tests/score/fixtures/" + name); }

/// A folder with a cache and the outputs of the last run.
struct ScoreRuns {
  using Words = std::vector<std::string>;

  [[nodiscard]] Words with_outputs(Words words) const {
    words.insert(words.begin(), {"score", "--cache-dir", folder / "cache", "-o", folder / "summary.json", "--json",
                                 folder / "result.json"});
    return words;
  }

  /// With the method of the expected values.
  [[nodiscard]] Outcome exact(Words words, const std::string& device) const {
    words.insert(words.end(), {"--grid-level", "1", "--conv-tol", "1e-12", "--device", device});
    return run_assay(with_outputs(words));
  }

  [[nodiscard]] nlohmann::json summary() const { return read_json(folder / "summary.json"); }
  [[nodiscard]] nlohmann::json result() const { return read_json(folder / "result.json").at("score"); }

  void expect_pyscf_means(const Words& molecules) const {
    const nlohmann::json expected = read_json(score_fixture("expected.json"));
    const nlohmann::json got = summary();
    for (const auto& item : expected.at(molecules[0]).items()) {
      double mean = 0;
      for (const std::string& name : molecules)
        mean += expected.at(name).at(item.key()).get<double>() / molecules.size();
      const bool iterated = item.key().find("calc") != std::string::npos;
      EXPECT_NEAR(got.at(item.key()).get<double>(), mean, iterated ? 5e-7 : 1e-8) << item.key();
    }
  }

  ScratchFolder folder;
};

inline void expect_sphnet_dump_to_match_pyscf(const std::string& device) {
  const ScoreRuns runs;
  for (const int cached : {0, 2}) {
    const Outcome outcome = runs.exact({"--dir_path", score_fixture("sphnet")}, device);
    ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
    runs.expect_pyscf_means({"batch0_mol2", "batch0_mol10"});
    EXPECT_EQ(runs.result().at("fresh_scf_cached"), cached);
    EXPECT_LT(runs.summary().at("overlap_diff (gt-calc)").get<double>(), 1e-8);
    EXPECT_TRUE(mentions(outcome.out, "meV/Å"));
    EXPECT_FALSE(mentions(outcome.err, "--remove_init"));
  }
}

inline void expect_open_shell_hybrid_to_match_pyscf(const std::string& device) {
  const ScoreRuns runs;
  for (const int cached : {0, 1}) {
    const Outcome outcome =
        runs.exact({"--dir_path", score_fixture("qhflow"), "--xc", "b3lyp", "--charge", "1"}, device);
    ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
    runs.expect_pyscf_means({"qhflow"});
    EXPECT_EQ(runs.result().at("fresh_scf_cached"), cached);
  }
}

}  // namespace assay::test
