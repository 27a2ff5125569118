#include <chrono>
#include <cmath>
#include <csignal>
#include <thread>

#include "cluster/abortable_group.hpp"
#include "cluster/work_queue.hpp"
#include "tests/support/expect.hpp"
#include "tests/support/support.hpp"

namespace assay::cluster {
namespace {

using namespace std::chrono_literals;
using test::mentions;
using test::world;

/// The parameter is Open MPI's transport.
class Transport : public testing::TestWithParam<std::string> {
 protected:
  static test::Launch launch(int ranks) { return {.ranks = ranks, .environment = {"OMPI_MCA_btl=self," + GetParam()}}; }
};

INSTANTIATE_TEST_SUITE_P(Over, Transport, testing::Values("vader", "tcp"), [](const auto& each) { return each.param; });

TEST_P(Transport, CarriesHostData) {
  if (test::ran_on_ranks(launch(3))) return;
  const std::string own(100000L * world().rank(), 'x');
  const std::vector<std::string> all = {"", std::string(100000, 'x'), std::string(200000, 'x')};
  EXPECT_TRUE(world().all_gather(own) == all);
  EXPECT_TRUE(world().gather(own) == (world().is_root() ? all : std::vector<std::string>{}));
  std::string copy = own;
  world().broadcast(copy, 1);
  EXPECT_TRUE(copy == all[1]);
  EXPECT_EQ(world().sum(world().rank()), 3);
  EXPECT_EQ(world().min(world().rank() + 2), 2);
  EXPECT_TRUE(std::isnan(world().max(world().rank() == 1 ? NAN : 1.0)));
  EXPECT_EQ(world().ranks()[2].local_rank, 2);
}

TEST_P(Transport, QueueHandsOutEachItemOnceWhileRankZeroIsBusy) {
  if (test::ran_on_ranks(launch(3))) return;
  WorkQueue queue(world(), 200);
  // Rank 0 asks for nothing until the others have emptied the queue.
  if (world().is_root()) {
    EXPECT_EQ(world().receive(1) + world().receive(2), "12");
  }
  std::vector<int> own;
  for (Range range = queue.take(7); !range.empty(); range = queue.take(7)) {
    for (auto item = range.begin; item < range.end; ++item) own.push_back(static_cast<int>(item));
    queue.finish(range.end - range.begin, range.begin == 0 ? 1 : 0);
  }
  if (!world().is_root()) world().send(std::to_string(world().rank()), 0);
  const QueueProgress progress = queue.close();
  EXPECT_EQ(progress.finished, 200);
  EXPECT_EQ(progress.failed, 1);
  std::vector<int> times_taken(200);
  for (const auto& items : world().gather_values(own)) {
    for (const int item : items) ++times_taken.at(item);
  }
  if (world().is_root()) {
    EXPECT_EQ(times_taken, std::vector<int>(200, 1));
  }
}

TEST_P(Transport, ASignalToOneRankStopsTheQueueOnAll) {
  if (test::ran_on_ranks(launch(3))) return;
  WorkQueue queue(world(), 1'000'000'000);
  if (world().rank() == 2) std::raise(SIGUSR1);
  while (!queue.take(1).empty()) queue.finish(1);
  while (!world().control().stop_requested()) std::this_thread::sleep_for(1ms);
  EXPECT_LT(queue.close().finished, 1'000'000'000);
}

TEST_P(Transport, ARankStuckOnTheHostIsNamed) {
  if (test::is_relaunched()) {
    world().control().set_timeout(1);
    world().control().set_phase("the test");
    if (world().rank() == 1) std::this_thread::sleep_for(1h);
    world().barrier();
    return;
  }
  const auto outcome = test::relaunch(launch(3)).wait();
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_TRUE(mentions(outcome.err, "CPU) did not arrive: it is stuck in \"the test\""));
  EXPECT_TRUE(mentions(outcome.err, "  rank 1 (host "));
  EXPECT_TRUE(mentions(outcome.err, "in a barrier: 0,2"));
}

TEST(Control, LongWorkThatAdvancesIsNoHang) {
  if (test::ran_on_ranks({.ranks = 2})) return;
  world().control().set_timeout(1);
  const auto end = std::chrono::steady_clock::now() + 2500ms;
  while (world().rank() == 1 && std::chrono::steady_clock::now() < end) {
  }
  EXPECT_EQ(world().sum(1), 2);
}

TEST(Control, AnErrorOnSomeRanksEndsAllWithOneMessage) {
  if (test::is_relaunched()) {
    if (world().rank() >= 2) world().control().fail({3, "the disk is full"});
    world().barrier();
    return;
  }
  const auto outcome = test::relaunch({.ranks = 4}).wait();
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_EQ(test::occurrences(outcome.err, "assay: error: rank "), 1) << outcome.err;
  EXPECT_TRUE(mentions(outcome.err, ", CPU): the disk is full"));
}

TEST(World, OneRanksRefusalReachesAll) {
  if (test::ran_on_ranks({.ranks = 3})) return;
  const std::string text = test::refusal([] {
    world().together([] {
      if (world().rank() > 0) throw InputError("no such file");
    });
  });
  EXPECT_TRUE(text.starts_with("rank 1 (host ") && text.ends_with("no such file")) << text;
}

TEST(AbortableGroup, OneRanksErrorEndsOnlyItsGroupsWork) {
  if (test::ran_on_ranks({.ranks = 4})) return;
  World& world = test::world();
  const auto group = AbortableGroup::join(world, world.rank() == 0 ? 0 : 1);
  EXPECT_EQ(group->members(), world.rank() == 0 ? std::vector{0} : (std::vector{1, 2, 3}));
  std::string outcome = "finished";
  try {
    group->attempt([&] {
      EXPECT_EQ(group->world().sum(1), group->world().size());
      if (world.rank() == 2) throw RunError("its own");
      static_cast<void>(group->world().all_gather("text"));
    });
  } catch (const PeerFailed&) {
    outcome = "a peer failed";
  } catch (const RunError& error) {
    outcome = error.what();
  }
  EXPECT_EQ(world.all_gather(outcome),
            (std::vector<std::string>{"finished", "a peer failed", "its own", "a peer failed"}));
}

TEST(World, ASingleRankHasAQueueToo) {
  WorkQueue queue(world(), 5);
  EXPECT_EQ(queue.take(3).end, 3);
  EXPECT_EQ(queue.take(3).end, 5);
  EXPECT_TRUE(queue.take(3).empty());
}

TEST(Collectives, SplitOrdersByKeyAndMayLeaveRanksOut) {
  if (test::ran_on_ranks({.ranks = 3})) return;
  const int rank = world().rank();
  const auto part = world().collectives().split(rank == 1 ? -1 : 0, -rank);
  ASSERT_EQ(part == nullptr, rank == 1);
  if (!part) return;
  std::vector<int> members(2);
  part->all_gather(&rank, members.data(), 1, DataType::kInt32, *world().device().make_stream());
  EXPECT_EQ(members, (std::vector{2, 0}));
}

}  // namespace
}  // namespace assay::cluster
