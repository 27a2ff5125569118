// What is kept of a result to compare it with others: its rates, and what it says about each node.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "report/result.hpp"

namespace assay::report {

enum class Grade : std::uint8_t { kPass, kWarn, kFail };

inline const char* grade_name(Grade grade) { return std::array{"pass", "warn", "fail"}[static_cast<int>(grade)]; }

/// A GPU, a node, or several nodes that worked together.
struct Component {
  std::string host;  ///< Of several, their list.
  bool is_group = false;
  std::string gpu{};  ///< Its number, or on the CPU the rank's in its node. Empty for a node or a group.
  std::string pci_bus_id{}, uuid{};

  /// Equal for a card and its replacement. The address comes first, since a launcher may call every GPU number 0.
  [[nodiscard]] std::pair<std::string, std::string> place() const {
    return {host, pci_bus_id.empty() ? gpu : pci_bus_id};
  }

  [[nodiscard]] std::string name() const {
    return gpu.empty() ? host : host + (pci_bus_id.empty() && uuid.empty() ? " rank " : " GPU ") + gpu;
  }
};

/// A kind of rate. More is better.
struct Metric {
  std::string workload;  ///< The key of the result that holds it.
  std::string test;
  std::string setting;  ///< The sizes and the hardware, without the versions of the software.
  std::string unit;
  double order = 0;  ///< Of an LU. One that fills the memory differs a little from run to run.

  [[nodiscard]] bool is_like(const Metric& other) const;
  [[nodiscard]] std::string full_setting() const;
};

/// Of work whose output was right. A repeated one is given by its median.
struct Rate {
  int metric = 0, component = 0;
  double value = 0;
  bool passed = true;
  double tolerance_factor = 1;  ///< Scales how far it may lie below other parts' rates. At 0, it is not compared.
};

/// The worst that one test found on one node.
struct Outcome {
  std::string host;  ///< Empty for what concerns no single node.
  std::string test;
  Grade grade = Grade::kPass;
  std::string message{};
  bool is_partial = false;  ///< Of a passive check, or of work that failed on several nodes. It clears no other kind.
};

/// A sensor's reading or an error counter, under its key in the result.
struct Reading {
  enum class Kind : std::uint8_t { kSensor, kGpuCounter, kPortCounter };
  Kind kind = Kind::kSensor;
  int component = 0;
  std::string name;
  double value = 0;
  std::string port{};
};

struct NodeSettings {
  std::string host, gpu_model;
  std::map<std::string, std::string> values;
};

struct Digest {
  std::string name;     ///< Of its file.
  std::string started;  ///< As the result gives it.
  double time = 0;      ///< Seconds since 1970; 0 if it has no date.
  std::vector<Component> components;
  std::vector<Metric> metrics;
  std::vector<Rate> rates;
  std::vector<Outcome> outcomes;
  std::vector<Reading> readings;
  std::vector<NodeSettings> settings;

  [[nodiscard]] bool covers_several_nodes() const { return std::ranges::any_of(components, &Component::is_group); }
};

/// Leaves out whatever is not as expected.
Digest digest_result(const std::string& name, const Json& result);

/// There must be a value.
double median_of(std::vector<double> values);

}  // namespace assay::report
