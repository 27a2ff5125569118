// Checks and burn-ins of scripted loads.
#include <gtest/gtest.h>

#include "health/check.hpp"
#include "tests/health/fleet.hpp"
#include "tests/support/support.hpp"

namespace assay::health {
namespace {

using enum Verdict;

/// Its steps depend on how many loads were made before it.
class ScriptedLoad final : public Load {
 public:
  using Script = Step (*)(int made_before);
  struct Stage {
    Script script = nullptr;
    int made = 0;
    bool short_of_memory = false;
  };
  static Stage& stage() {
    static Stage instance;
    return instance;
  }

  Step step() override { return stage().script(number_); }
  [[nodiscard]] std::string shape() const override { return stage().short_of_memory ? "1% of the memory" : ""; }
  [[nodiscard]] bool is_short_of_memory() const override { return stage().short_of_memory; }

 private:
  int number_ = stage().made++;
};

Report run_scripted(ScriptedLoad::Script script, Mode mode = Mode::kQuick, bool short_of_memory = false) {
  static const health::Test kScripted{
      .name = "scripted",
      .unit = "things/s",
      .quick_seconds = 1,
      .burn_share = 1,
      .make = [](LoadContext& /*context*/) -> std::unique_ptr<Load> { return std::make_unique<ScriptedLoad>(); }};
  ScriptedLoad::stage() = {script, 0, short_of_memory};
  Plan plan{mode, {&kScripted}, {}};
  plan.limits.least["scripted"] = 10;
  return mode == Mode::kBurn ? run_burn(test::world(), plan, 0.3) : run_check(test::world(), plan);
}

TEST(Run, ASlowFigureIsMeasuredAgainBeforeBlame) {
  const Report recovered = run_scripted([](int made) { return Step{1, made == 0 ? 5.0 : 20.0}; });
  EXPECT_EQ(Verdicts(recovered).overall, kPass);
  EXPECT_EQ(recovered.results[0].figures.at(0).measurements, 2);
  const Report slow = run_scripted([](int /*made*/) { return Step{1, 5}; });
  EXPECT_EQ(Verdicts(slow).nodes, std::vector{kFail});
  EXPECT_EQ(slow.results[0].figures.at(0).measurements, 3);
}

TEST(Run, WrongBitsStillFailAfterAGoodMeasurement) {
  const Report report = run_scripted([](int made) { return made == 0 ? Step{1, 5, {}, "wrong"} : Step{1, 20}; });
  EXPECT_EQ(told(report.results[0].findings), "FAIL 0: wrong\n");
}

TEST(Run, ABurnInComparesTheBitsOfItsTurns) {
  const Report report = run_scripted([](int made) { return Step{1, 20, made == 1 ? 8U : 7U}; }, Mode::kBurn);
  EXPECT_EQ(told(report.results[0].findings), "FAIL 0: the same work gave different bits at another time\n");
}

TEST(Run, ALoadOnLittleMemoryIsNoPass) {
  const Report report = run_scripted([](int /*made*/) { return Step{1, 20}; }, Mode::kQuick, true);
  EXPECT_EQ(told(report.results[0].findings),
            "WARN 0: too little memory is free for this test: it covered 1% of the memory\n");
}

TEST(Run, NoWorkIsNoPass) {
  const Report report = run_scripted([](int /*made*/) -> Step { throw Unavailable("not today"); });
  EXPECT_EQ(report.results[0].skipped.at("not today"), std::vector{0});
  EXPECT_EQ(Verdicts(report).overall, kFail);
}

}  // namespace
}  // namespace assay::health
