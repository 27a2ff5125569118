#include "tests/released/release.hpp"
#include "tests/support/expect.hpp"

namespace assay::test {
namespace {

TEST_F(Released, ClusterCommandsWriteEveryKey) {
  for (const char* name : {"info", "run", "hpl", "hpl_mixed", "nccl", "nccl_pairs"}) expect_as_released(name);
}

TEST_F(Released, HealthCommandsWriteEveryKey) {
  for (const char* name : {"check", "check_failed", "burn"}) expect_as_released(name);
}

TEST_F(Released, ModelCommandsWriteEveryKey) {
  for (const char* name : {"infer", "train"}) expect_as_released(name);
}

TEST_F(Released, ReportTakesEveryResult) {
  std::vector<std::string> arguments = {"report"};
  for (const nlohmann::json& row : read_json("commands.json"))
    arguments.push_back(row.at("name").get<std::string>() + ".json");
  const Outcome outcome = run_assay(arguments);
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_EQ(occurrences(read_file("report.html"), R"("format":"assay-result")"), std::ssize(arguments) - 1);
}

TEST_F(Released, ACheckIsABaseline) {
  // A baseline counts only for devices of its model.
  nlohmann::json baseline = read_json(stored("check.json"));
  baseline["check"]["gpus"][0]["model"] = launch("info", 0).at("ranks").at(0).at("device");
  const ScratchFolder folder;
  const nlohmann::json today =
      launch("check", 0, {"--baseline", folder.write("baseline.json", baseline.dump()), "--tolerance", "1"});
  const nlohmann::json::json_pointer gemm("/check/tests/3/figures/0");
  EXPECT_EQ(today.at(gemm).at("baseline"), baseline.at(gemm).at("value"));
}

}  // namespace
}  // namespace assay::test
