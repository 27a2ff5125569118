// What is read from sensors and from sysfs, and the rules on it.
#include <filesystem>
#include <fstream>

#include "health/check.hpp"
#include "tests/health/fleet.hpp"
#include "tests/support/expect.hpp"
#include "tests/support/support.hpp"

namespace assay::health {
namespace {

using enum Verdict;

TEST(Sensors, AnXidIsJudgedByTheActionThatItsCatalogueGives) {
  for (const int code : {121, 137, 160, 162}) EXPECT_FALSE(judge_xid(code)) << code;
  for (const int code : {13, 69, 92, 145, 999}) EXPECT_EQ(judge_xid(code).value_or(Finding{}).verdict, kWarn) << code;
  for (const int code : {46, 48, 79, 94, 109, 140})
    EXPECT_TRUE(told({judge_xid(code).value_or(Finding{kWarn, {}, {}, {}})}).starts_with("FAIL")) << code;
}

/// Samples five times a second, with the clock events `bits` for the first `affected` seconds.
std::string throttling(double seconds, double affected, std::int64_t bits) {
  Readings readings;
  device::Sample sample;
  for (int i = 1; i <= 5 * seconds; ++i) {
    sample.clock_events = device::Count::of(i <= 5 * affected ? bits : 0);
    readings.add(sample, i / 5.0, {});
  }
  EXPECT_LE(readings.timeline.size(), 240U);
  return told(judge_sensors({}, {}, readings, {}));
}

TEST(Sensors, ThrottlingIsJudgedByItsCauseAndLength) {
  EXPECT_EQ(throttling(60, 60, 0x1 | device::kPowerCap), "");
  EXPECT_EQ(throttling(5, 1, 0x20), "");
  EXPECT_EQ(throttling(3600, 10, 0x40), "");
  EXPECT_EQ(throttling(3600, 65, 0x40), "WARN : throttled for 65 s, 1.8% of the time (thermal)\n");
  EXPECT_EQ(throttling(60, 30, 0x88),
            "FAIL : throttled for 30 s, 50.0% of the time (hardware_slowdown, power_brake)\n");
}

TEST(Sensors, AnIdleLinkMaySlowDownAndADesktopsMayBeNarrow) {
  Inventory card;
  card.gpu.model = {"NVIDIA GeForce RTX 4090", {}};
  card.gpu.pcie_max_generation = device::Count::of(4);
  card.gpu.pcie_max_width = device::Count::of(16);
  Readings readings;
  EXPECT_EQ(told(judge_pcie(card, readings, true)), "");
  readings.best_pcie_generation = 1;
  readings.best_pcie_width = 16;
  EXPECT_EQ(told(judge_pcie(card, readings, false)), "");
  EXPECT_TRUE(
      test::mentions(told(judge_pcie(card, readings, true)), "WARN : under load its PCIe link stayed at generation 1"));
  readings.best_pcie_width = 8;
  EXPECT_EQ(told(judge_pcie(card, readings, false)), "WARN : its PCIe link is x8, of x16\n");
}

TEST(Sensors, ASlotPoweredCardMayHaveEightLanes) {
  Inventory card;
  card.gpu.model = {"NVIDIA L4", {}};
  card.gpu.default_power_limit_watts = {72, {}};
  card.gpu.pcie_max_width = device::Count::of(16);
  Readings readings;
  readings.best_pcie_width = 8;
  EXPECT_EQ(judge_pcie(card, readings, false).at(0).verdict, kWarn);
  readings.best_pcie_width = 4;
  EXPECT_EQ(judge_pcie(card, readings, false).at(0).verdict, kFail);
}

TEST(Timeline, MergesPointsAndKeepsTheMean) {
  Timeline line(4);
  for (int i = 0; i < 16; ++i) line.add({static_cast<double>(i)});
  EXPECT_EQ(line.column(0), (std::vector{1.5, 5.5, 9.5, 13.5}));
}

TEST(Inventory, OtherProcessesAreFoundAlsoWhereTheirNumbersAreHidden) {
  const auto others = [](const std::vector<device::GpuProcess>& listed) { return find_others({listed, {}}, {10}, 1); };
  EXPECT_EQ(describe(others({{10, 0, ""}, {77, 1 << 30, "/bin/python"}}).value),
            "1 other process: pid 77 ('python', 1024 MiB)");
  EXPECT_EQ(others({{5010, 0, ""}}).value.count, 0);
  EXPECT_EQ(others({{5010, 0, ""}, {5077, 0, ""}}).value.count, 1);
  EXPECT_FALSE(others({}).known());
}

TEST(Inventory, ClassAndPrecisionsFollowFromTheModel) {
  const auto class_of = [](const char* name) {
    device::GpuFacts gpu;
    gpu.model = {name, {}};
    return classify(gpu);
  };
  EXPECT_EQ(class_of("NVIDIA L40S").value, GpuClass::kDataCentre);
  EXPECT_EQ(class_of("NVIDIA RTX A6000").value, GpuClass::kProfessional);
  EXPECT_TRUE(class_of("NVIDIA GeForce RTX 3090").known());
  EXPECT_FALSE(class_of("NVIDIA").known());
  EXPECT_EQ(supported_precisions(75).size(), 4U);
  EXPECT_STREQ(preferred_precision(75), "fp16");
}

TEST(Inventory, ReadsPortsAndExternalCardsFromSysfs) {
  const test::ScratchFolder root;
  const auto put = [&](const std::string& path, const char* line) {
    std::filesystem::create_directories((root.path() / path).parent_path());
    std::ofstream(root / path) << line << '\n';
  };
  EXPECT_FALSE(device::read_infiniband(root.path()).known());
  put("sys/class/infiniband/mlx5_0/ports/1/state", "4: ACTIVE");
  put("sys/class/infiniband/mlx5_0/ports/1/rate", "400 Gb/sec (4X NDR)");
  put("sys/bus/pci/devices/0000:05:00.0/removable", "removable");
  put("sys/bus/pci/devices/0000:05:00.0/vendor", "0x10de");
  put("sys/bus/pci/devices/0000:05:00.0/class", "0x030200");
  put("sys/module/nvidia_peermem/version", "580");
  const device::InfinibandPort port = device::read_infiniband(root.path()).value.at(0);
  EXPECT_EQ(port.name + ' ' + port.state, "mlx5_0:1 ACTIVE");
  EXPECT_EQ(port.rate_gbits, 400);
  EXPECT_TRUE(device::is_external("0000:05:00.0", root.path()).value);
  EXPECT_FALSE(device::is_external("0000:06:00.0", root.path()).known());
  EXPECT_EQ(device::count_gpus_on_bus(root.path()), 1);
  EXPECT_EQ(device::read_gpudirect(root.path()).value, "nvidia-peermem");
}

}  // namespace
}  // namespace assay::health
