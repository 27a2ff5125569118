// `assay dft` as a whole, stopped in every way that a queue or a crash stops it.
#include <csignal>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "tests/dataset/matrix_helpers.hpp"

namespace assay::labelling {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using test::mentions;
using Arguments = std::vector<std::string>;

constexpr int kMolecules = 600;

/// Molecules this small gain nothing from threads, which only spin on a busy machine.
test::Launch on_ranks(int ranks) { return {.ranks = ranks, .environment = {"OMP_NUM_THREADS=1"}}; }

std::vector<double> saved_fock(const std::string& path) {
  return dataset::whole_dataset(dataset::hdf5::Node::open_file(path).child("matrices"), "fock");
}

class DftCommand : public testing::Test {
 protected:
  [[nodiscard]] Arguments command(const Arguments& more = {}, const std::string& name = "out.h5") const {
    Arguments arguments = {
        "dft",          input, "-o",       folder / name, "--basis", "sto-3g", "--aux-basis", "def2-universal-jfit",
        "--grid-level", "0",   "--device", "cpu",         "--save",  "fock",   "--json",      folder / "result.json"};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return arguments;
  }

  [[nodiscard]] nlohmann::json result() const { return test::read_json(folder / "result.json"); }

  /// About how many results the journals hold.
  [[nodiscard]] std::uintmax_t journalled() const {
    constexpr std::uintmax_t kRecordBytes = 316;
    std::uintmax_t bytes = 0;
    std::error_code gone;
    for (const auto& file : fs::directory_iterator(output + ".work", gone)) {
      if (file.path().filename().string().starts_with("journal")) bytes += file.file_size(gone);
    }
    return bytes / kRecordBytes;
  }

  /// Or until the run is over.
  void wait_for_results(std::uintmax_t count) const {
    for (int waits = 0; waits < 60'000 && !fs::exists(output) && journalled() < count; ++waits)
      std::this_thread::sleep_for(1ms);
  }

  void expect_same_as_undisturbed() const {
    ASSERT_EQ(test::run_assay(command({}, "whole.h5"), on_ranks(1)).exit_code, 0);
    const auto expected = dataset::read_results(folder / "whole.h5").entries;
    const auto found = dataset::read_results(output).entries;
    ASSERT_EQ(found.size(), expected.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      const chem::MoleculeResult ours = found[i].result.value_or(chem::MoleculeResult());
      const chem::MoleculeResult theirs = expected[i].result.value_or(chem::MoleculeResult());
      ASSERT_EQ(found[i].name, expected[i].name);
      ASSERT_NEAR(ours.energy, theirs.energy, 1e-12);
      ASSERT_NEAR(ours.forces.at(1)[2], theirs.forces.at(1)[2], 1e-10);
    }
    const std::vector<double> fock = saved_fock(output);
    const std::vector<double> expected_fock = saved_fock(folder / "whole.h5");
    ASSERT_EQ(fock.size(), 4 * found.size());
    for (std::size_t i = 0; i < fock.size(); ++i) ASSERT_NEAR(fock[i], expected_fock.at(i), 1e-10);
  }

  test::ScratchFolder folder;
  std::string input = folder.write("in.xyz", dataset::hydrogens(kMolecules));
  std::string output = folder / "out.h5";
};

TEST_F(DftCommand, ADryRunCountsAndEstimatesWithoutAGpuOrAnOutput) {
  const std::string aspirin = test::read_file(test::source_path("inputs/aspirin.xyz"));
  std::string text = "1\nmetal\nU 0 0 0\n";
  for (int n = 0; n < 1000; ++n) text += aspirin;
  const auto dry_run = [&](const std::string& card) {
    const test::Outcome outcome =
        test::run_assay({"dft", folder.write("set.xyz", text), "-o", output, "--dry-run", "--card", card, "--device",
                         "cuda", "--json", folder / "result.json"});
    EXPECT_EQ(outcome.exit_code, 1) << outcome.err;
    return result().at("dry_run");
  };
  const nlohmann::json estimate = dry_run("h100");
  EXPECT_EQ(estimate.at("to_evaluate"), 1000);
  EXPECT_EQ(estimate.at("first_unsupported").at(0).at("name"), "metal");
  EXPECT_EQ(estimate.at("functions").at("max"), 222);
  EXPECT_NEAR(3600 * estimate.at("gpu_hours").get<double>(), 1000 / 267.0, 1);  // As in docs/performance.md.
  EXPECT_GT(dry_run("RTX 4090").at("gpu_hours"), 10 * estimate.at("gpu_hours").get<double>());
  EXPECT_GT(dry_run("h20").at("gpu_hours"), estimate.at("gpu_hours"));
  EXPECT_FALSE(fs::exists(output) || fs::exists(output + ".work"));
}

TEST_F(DftCommand, RanksKilledAtRandomMomentsEndWithTheResultsOfAnUndisturbedRun) {
  std::mt19937 random(6);
  for (int round = 0; round < 3; ++round) {
    SCOPED_TRACE(round);
    const int ranks = 2 + static_cast<int>(random() % 2);
    test::Process job(test::assay_path(), command(), on_ranks(ranks));
    ASSERT_TRUE(job.wait_for_output("to evaluate"));
    const std::uintmax_t goal = journalled() + 1 + random() % (kMolecules / 16);
    std::vector<int> pids(ranks);
    for (int rank = 0; rank < ranks; ++rank) pids[rank] = job.pid_of_rank(rank);
    ASSERT_GT(std::ranges::min(pids), 0);
    std::ranges::shuffle(pids, random);
    wait_for_results(goal);
    for (const int pid : pids) kill(pid, SIGKILL);
    ASSERT_NE(job.wait().exit_code, 0);
    ASSERT_FALSE(fs::exists(output));
    ASSERT_GE(journalled(), goal);
  }
  ASSERT_EQ(test::run_assay(command(), on_ranks(1)).exit_code, 0);
  EXPECT_GT(result()["dft"]["computed"].get<int>(), 0);
  EXPECT_LT(result()["dft"]["computed"].get<int>(), kMolecules);
  expect_same_as_undisturbed();
}

TEST_F(DftCommand, ASignalSavesAndTheSameCommandContinues) {
  std::uintmax_t results = 0;
  for (const auto& [signal, ranks] : {std::pair(SIGTERM, 1), std::pair(SIGUSR1, 2)}) {
    test::Process job(test::assay_path(), command(), on_ranks(ranks));
    ASSERT_TRUE(job.wait_for_output("to evaluate"));
    wait_for_results(results + 1);
    kill(job.pid(), signal);
    ASSERT_EQ(job.wait().exit_code, 75);
    EXPECT_EQ(result()["status"].get<std::string>(), "interrupted");
    EXPECT_FALSE(fs::exists(output));
    results = result()["dft"]["converged"].get<std::uintmax_t>();
  }
  const test::Outcome converted = test::run_assay({"convert", output, "-o", folder / "so_far.xyz"});
  EXPECT_EQ(converted.exit_code, 0);
  EXPECT_TRUE(mentions(converted.err, "pending"));
  ASSERT_EQ(test::run_assay(command(), on_ranks(1)).exit_code, 0);
  EXPECT_LE(result()["dft"]["computed"].get<std::uintmax_t>(), kMolecules - results);
}

TEST_F(DftCommand, TheTimeLimitStopsAllRanks) {
  input = folder.write("many.xyz", dataset::hydrogens(20 * kMolecules));
  EXPECT_EQ(test::run_assay(command({"--time-limit", "0.1s"}), on_ranks(2)).exit_code, 75);
  EXPECT_GT(result()["dft"]["pending"].get<int>(), 0);
}

TEST_F(DftCommand, FailuresAreShownAndCanBeRetried) {
  input = folder.write("mixed.xyz", "2\nlithium hydride\nLi 0 0 0\nH 0 0 1.6\n2\nfused\nH 0 0 0\nH 0 0 0\n");
  const test::Outcome first = test::run_assay(command({"--max-cycles", "1"}));
  EXPECT_EQ(first.exit_code, 1);
  EXPECT_TRUE(mentions(first.out, "1 not converged, 1 invalid"));
  EXPECT_TRUE(mentions(first.out, "1 'fused'"));
  EXPECT_TRUE(mentions(first.out, "(see --max-cycles)"));
  const test::Outcome second = test::run_assay(command({"--retry-failed"}));
  EXPECT_EQ(second.exit_code, 1);
  EXPECT_TRUE(mentions(second.out, "1 converged, 1 invalid"));
}

TEST_F(DftCommand, BadOptionsAndInputsEndAllRanksBeforeAnyWork) {
  for (const Arguments& bad :
       {Arguments{"--shard", "0/2"}, Arguments{"--units", "feet"}, Arguments{"--grid-prune", "x"}}) {
    EXPECT_EQ(test::run_assay(command(bad)).exit_code, 2) << bad[0];
  }
  EXPECT_TRUE(mentions(test::run_assay(command({"--xc", "pbf"})).err, "--xc 'pbf': "));
  const test::Outcome outcome = test::run_assay(command({folder.write("bad.xyz", "1\n\nQq 0 0 0\n")}), on_ranks(2));
  EXPECT_EQ(outcome.exit_code, 2);
  EXPECT_TRUE(mentions(outcome.err, "bad.xyz, line 3"));
  EXPECT_FALSE(fs::exists(output) || fs::exists(output + ".work"));
}

TEST_F(DftCommand, AVersion1ResultIsStillKnownAsThatOfItsInputAndMethod) {
  fs::copy_file(dataset::fixture("result_v1.h5"), output);
  input = folder.write("same.xyz",
                       "2\n\nH 0 0 0\nH 0 0 0\n2\n\nH 0 0 0\nH 0.74 0 0\n2\n\nLi 0 0 0\nH 1.6 0 0\n"
                       "2\ncharge=1\nLi 0 0 0\nH 2.2 0 0\n");
  const test::Outcome outcome = test::run_assay({"dft", input, "-o", output, "--device", "cpu", "--save", "all"});
  EXPECT_TRUE(mentions(outcome.out + outcome.err, "3 converged, 1 invalid\nComputed:   none"));
}

}  // namespace
}  // namespace assay::labelling
