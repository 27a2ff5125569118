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

}  // namespace
}  // namespace assay::report
