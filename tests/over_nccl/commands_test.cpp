// Whole launches whose collectives go through the product's NCCL code, over the stand-in.
#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>
#include <thread>

#include "cluster/backends.hpp"
#include "tests/support/abort_cases.hpp"
#include "tests/support/expect.hpp"
#include "tests/support/layout_cases.hpp"
#include "tests/support/support.hpp"

namespace assay {
namespace {

using test::mentions;
using Words = std::vector<std::string>;

struct Launched : test::Outcome {
  nlohmann::json result;
};

std::string stand_in_folder(const test::ScratchFolder& folder) {
  return "NCCL_STAND_IN_FOLDER=" + folder.path().string();
}

Launched over_stand_in(int ranks, Words arguments, Words environment = {}) {
  const test::ScratchFolder folder;
  arguments.insert(arguments.end(), {"--device", "cpu", "--json", folder / "r.json"});
  environment.insert(environment.end(),
                     {stand_in_folder(folder), "OMP_NUM_THREADS=1", "OMPI_MCA_odls_base_sigkill_timeout=0"});
  Launched launched{test::Process(test::own_path().parent_path() / "assay_over_stand_in", arguments,
                                  {.ranks = ranks, .environment = environment})
                        .wait(),
                    {}};
  if (std::filesystem::exists(folder / "r.json")) launched.result = test::read_json(folder / "r.json");
  return launched;
}

testing::AssertionResult exits(const Launched& launched, int code) {
  if (launched.exit_code == code) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "exit code " << launched.exit_code << '\n' << launched.out << launched.err;
}

std::string planted(int rank, int call, const char* kind) {
  return fmt::format("NCCL_STAND_IN_FAULT={} {} {}", rank, call, kind);
}

const Words kSmallLu = {"hpl", "--n", "128", "--nb", "32", "--p", "2", "--q", "2"};

Words with(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

Words mixtral() { return {"train", test::source_path("tests/models/data/mixtral/config.json")}; }

TEST(OverNccl, HplKeepsTheRules) {
  EXPECT_TRUE(exits(over_stand_in(4, kSmallLu), 0));
  EXPECT_TRUE(exits(over_stand_in(4, with(kSmallLu, {"--precision", "mixed"})), 0));
  const Words merged = {"--precision", "emulated", "--merge", "2", "--gather-rows", "64"};
  EXPECT_TRUE(exits(over_stand_in(4, with(kSmallLu, merged)), 0));
}

TEST(OverNccl, SweepsKeepTheRules) {
  const Words sweep = {"nccl", "all", "alltoallv", "-e", "4K", "-n", "1", "-w", "0"};
  EXPECT_TRUE(exits(over_stand_in(3, with(sweep, {"-o", "mulsum", "-R", "1", "-r", "1", "-x", "1"})), 0));
  EXPECT_TRUE(exits(over_stand_in(3, {"nccl", "--pairs", "-e", "4K", "-n", "1", "--tolerance", "0.99"}), 0));
}

TEST(OverNccl, SeveralGpusOfAProcessKeepTheRules) {
  const Words sweep = {"nccl", "all_reduce", "alltoallv", "-e", "4K", "-n", "2", "-g", "2", "-m", "2"};
  EXPECT_EQ(over_stand_in(1, with(sweep, {"-t", "2", "-z", "1"})).result["nccl"][0]["group_size"], 4);
  const Launched split = over_stand_in(3, with(sweep, {"-R", "2"}), {"NCCL_TESTS_SPLIT=MOD 2"});
  EXPECT_TRUE(exits(split, 0));
  EXPECT_EQ(split.result["nccl"][0]["group_size"], 4);
  EXPECT_EQ(split.result["nccl"][0]["rank_time_us"].size(), 6U);
}

TEST(OverNccl, ExpertsAndGradientsOnTwoStreamsAreOrdered) { EXPECT_TRUE(exits(over_stand_in(2, mixtral()), 0)); }

TEST(OverNccl, ParallelLayoutsKeepTheRulesAndGiveOneRanksResults) {
  const test::ScratchFolder folder;
  if (test::ran_on_ranks({.ranks = 4, .environment = {stand_in_folder(folder), "OMP_NUM_THREADS=1"}})) return;
  test::expect_one_ranks_results_from_four();
}

TEST(OverNccl, TensorGroupsOfALanguageModelKeepTheRules) {
  const test::ScratchFolder folder;
  const std::string shape = folder.write("config.json", R"({"model_type": "llama", "vocab_size": 99, "hidden_size": 64,
      "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4})");
  const Words infer = {"infer", "llm", "--shape", shape, "--tensor-parallel", "2", "--batch", "2", "--length", "5"};
  EXPECT_TRUE(exits(over_stand_in(4, with(infer, {"--iterations", "3"})), 0));
}

TEST(OverNccl, CheckAndBurnKeepTheRules) {
  const Words check = {"check", "--mode", "deep", "--only", "all-reduce-node,lu-all,pairs"};
  EXPECT_TRUE(exits(over_stand_in(4, check, {"ASSAY_RANKS_PER_NODE=2"}), 0));
  EXPECT_TRUE(exits(over_stand_in(2, {"burn", "--duration", "1s", "--only", "lu-node,train-node"}), 0));
}

TEST(Connections, HplIsSizedByWhatTheyLeave) {
  const Launched launched = over_stand_in(2, {"hpl", "--n", "auto", "--memory-fraction", "1", "--p", "2"},
                                          {"NCCL_STAND_IN_MEMORY=24 4", "ASSAY_RANKS_PER_NODE=1"});
  ASSERT_TRUE(exits(launched, 0));
  EXPECT_GT(launched.result["hpl"][0]["n"].get<int>(), 300);
}

TEST(Connections, TrainingThatDoesNotFitBesideThemIsRefusedWithAdvice) {
  const Words job = with(mixtral(), {"--batch", "20", "--steps", "1"});
  EXPECT_TRUE(exits(over_stand_in(2, job, {"NCCL_STAND_IN_MEMORY=8 0", "ASSAY_RANKS_PER_NODE=1"}), 0));
  const Launched launched = over_stand_in(2, job, {"NCCL_STAND_IN_MEMORY=8 1", "ASSAY_RANKS_PER_NODE=1"});
  EXPECT_TRUE(exits(launched, 2));
  EXPECT_TRUE(mentions(launched.err, "it fits with --"));
}

TEST(Connections, TrainingChoosesALayoutThatFitsBesideThem) {
  const Launched launched = over_stand_in(2, {"train", "toy-llama", "--length", "8", "--steps", "1"},
                                          {"NCCL_STAND_IN_MEMORY=8 1", "ASSAY_RANKS_PER_NODE=1"});
  ASSERT_TRUE(exits(launched, 0));
  EXPECT_EQ(launched.result["train"][0]["layout_was_chosen"], true);
}

TEST(Connections, ASweepLeavesOutTheSizesThatDoNotFitBesideThem) {
  const Launched launched = over_stand_in(2, {"nccl", "all_reduce", "-b", "1M", "-e", "4M", "-f", "2", "-n", "1"},
                                          {"NCCL_STAND_IN_MEMORY=10 2", "ASSAY_RANKS_PER_NODE=1"});
  EXPECT_TRUE(exits(launched, 0));
  EXPECT_TRUE(mentions(launched.err, "sizes above 2.0 MiB do not fit beside NCCL's connections"));
}

// Calls 1 to 4 are the start, the splits into rows and columns, and the first launch.
TEST(Abort, AnErrorAtAnyCallFailsNoOtherRankAndTheCheckGoesOn) {
  for (const auto& [call, kind] : {std::pair{1, "fail"}, {2, "fail"}, {3, "fail"}, {4, "break"}, {9, "fail"}}) {
    const Launched launched = over_stand_in(4, {"check", "--only", "lu-node", "-T", "20"}, {planted(2, call, kind)});
    EXPECT_TRUE(exits(launched, 1)) << call;
    EXPECT_TRUE(mentions(launched.out, "NCCL failed in"));
    EXPECT_TRUE(mentions(launched.out, "Skipped lu-node on rank 0-1,3: another rank of its group failed"));
  }
}

TEST(Abort, LaterStepsGetNewCommunicators) {
  const test::ScratchFolder folder;
  const std::string plan =
      folder.write("plan.ini", "[hpl]\nn = 8\n[check]\nonly = lu-node\ninject = error\n[hpl again]\nn = 8\n");
  const Launched launched = over_stand_in(2, {"run", plan, "-o", folder / "out"});
  EXPECT_TRUE(exits(launched, 1));
  EXPECT_EQ(test::occurrences(launched.out, "...... PASSED"), 2) << launched.out;
}

TEST(Abort, ANetworkErrorEndsOtherCommandsWithItsRank) {
  for (const char* kind : {"fail", "break"}) {
    const Launched launched = over_stand_in(4, kSmallLu, {planted(3, 12, kind)});
    EXPECT_TRUE(exits(launched, 3));
    EXPECT_TRUE(mentions(launched.err, "assay: error: rank 3 (host "));
  }
}

void expect_late_rank(const Launched& launched, int rank) {
  EXPECT_TRUE(exits(launched, 3));
  EXPECT_EQ(test::occurrences(launched.err, ") did not arrive: "), 1) << launched.err;
  EXPECT_TRUE(mentions(launched.err, fmt::format("--timeout of 2 s\n  rank {} (host ", rank)));
  EXPECT_TRUE(mentions(launched.err, "has not started operation"));
}

TEST(Hang, NamesTheRankWhoseGpuNeverReachesACollective) {
  expect_late_rank(over_stand_in(4, with(kSmallLu, {"-T", "2"}), {planted(1, 20, "stall")}), 1);
  expect_late_rank(over_stand_in(2, with(mixtral(), {"-T", "2"}), {planted(0, 15, "stall")}), 0);
}

TEST(Hang, NamesTheRankThatStopsWithinATimedLoop) {
  expect_late_rank(over_stand_in(3, {"check", "--only", "all-reduce-node", "-T", "2"}, {planted(2, 6, "stall")}), 2);
  expect_late_rank(over_stand_in(2, {"nccl", "--pairs", "-e", "4K", "-T", "2"}, {planted(1, 8, "stall")}), 1);
}

TEST(Hang, InsideOneCallAccusesNoRankButQuotesNcclsDiagnostics) {
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t length = sizeof(address);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  ASSERT_EQ(bind(listener, generic, length) + listen(listener, 1) + getsockname(listener, generic, &length), 0);
  std::array<char, 100> request{};
  std::jthread service([&] {
    constexpr std::string_view kReport =
        "OK\nJob summary\n===========\n\nErrors\n======\n\nWarnings\n========\n\n#0-0 (27a0) MISMATCH\n  Rank 1 is "
        "behind\n";
    const int client = accept(listener, nullptr, nullptr);
    recv(client, request.data(), request.size() - 1, 0);
    send(client, kReport.data(), kReport.size(), MSG_NOSIGNAL);
    close(client);
  });
  const Launched launched = over_stand_in(2, {"nccl", "all_reduce", "-e", "1K", "-T", "2"},
                                          {planted(1, 3, "freeze"), "NCCL_RAS_ENABLE=1",
                                           fmt::format("NCCL_RAS_ADDR=127.0.0.1:{}", ntohs(address.sin_port))});
  shutdown(listener, SHUT_RDWR);
  service.join();
  close(listener);
  EXPECT_TRUE(exits(launched, 3));
  EXPECT_TRUE(mentions(request.data(), "VERBOSE STATUS\n"));
  EXPECT_TRUE(mentions(launched.err, "every rank is waiting"));
  EXPECT_TRUE(mentions(launched.err, " reports:\n  #0-0 (27a0) MISMATCH\n    Rank 1 is behind\n"));
}

TEST(Hang, NamesTheRankThatLeftOutACollective) {
  if (test::is_relaunched()) return test::skip_a_collective();
  const test::ScratchFolder folder;
  const test::Outcome outcome = test::relaunch({.ranks = 3, .environment = {stand_in_folder(folder)}}).wait();
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_TRUE(mentions(outcome.err, "of 3 s\n  rank 1 (host "));
  EXPECT_EQ(test::occurrences(outcome.err, "has not started operation 2,"), 1) << outcome.err;
}

TEST(Abort, ReleasesTheOtherRanksAtEveryStage) {
  const test::ScratchFolder folder;
  if (test::ran_on_ranks({.ranks = 3, .environment = {stand_in_folder(folder)}})) return;
  test::expect_recovery_at_every_stage();
}

// The kernel hangs on the second communicator, and an abort of any other waits for it.
TEST(Abort, EndsAHungKernelWhicheverCommunicatorItIsOn) {
  const test::ScratchFolder folder;
  if (test::ran_on_ranks(
          {.ranks = 2, .environment = {stand_in_folder(folder), planted(1, 4, "stall")}, .timeout_seconds = 30}))
    return;
  const auto stream = test::world().device().make_stream();
  const auto hung = test::world().collectives().split(0, 0);
  const auto idle = test::world().collectives().split(0, 0);
  float value = 1;
  hung->all_reduce(&value, &value, 1, cluster::DataType::kFloat, cluster::ReduceOp::kSum, *stream);
  cluster::abort_nccl();
  stream->synchronize();
  EXPECT_THROW(static_cast<void>(idle->split(0, 0)), RunError);
}

}  // namespace
}  // namespace assay
