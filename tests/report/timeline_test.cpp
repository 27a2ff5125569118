#include "report/timeline.hpp"

#include <gtest/gtest.h>

namespace assay::report {
namespace {

TEST(Timeline, CoversAWeekEvenlyWithFewTrueSamples) {
  constexpr int kWeek = 7 * 86400;
  Timeline timeline;
  for (std::int64_t second = 0; second <= kWeek; ++second) timeline.add(static_cast<double>(second), 3 * second);

  const std::vector<double>& seconds = timeline.seconds();
  ASSERT_LE(seconds.size(), 128U);
  EXPECT_EQ(seconds.front(), 0);
  EXPECT_GT(seconds.back(), 0.98 * kWeek);
  for (std::size_t i = 1; i < seconds.size(); ++i) {
    EXPECT_LT(seconds[i] - seconds[i - 1], kWeek / 60.0);
    EXPECT_EQ(timeline.counts().at(i), 3 * seconds[i]);
  }
}

TEST(Timeline, EndsWithTheFinalCountHoweverSoonItComes) {
  Timeline timeline;
  timeline.add(0, 0);
  timeline.add(1, 8);
  EXPECT_EQ(timeline.ended_at(1.1, 12).counts(), (std::vector<std::int64_t>{0, 8, 12}));
  EXPECT_EQ(timeline.ended_at(0.9, 12).counts(), (std::vector<std::int64_t>{0, 12}));
}

}  // namespace
}  // namespace assay::report
