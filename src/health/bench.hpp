// The ranks under test. It runs a load on them, and keeps going without those whose device fails.
#pragma once

#include <array>
#include <functional>

#include "cluster/party.hpp"
#include "health/measurement.hpp"

namespace assay::health {

enum class Mode : std::uint8_t { kQuick, kDeep, kBurn };

struct Plan {
  Mode mode = Mode::kQuick;
  std::vector<const Test*> tests;
  Limits limits;
  Injection injection = Injection::kNone;  ///< On the last rank, after the first step of each load.
};

/// "Collective" is over the whole world, also the ranks that have lost their device.
class Bench {
 public:
  /// Collective. `plan` must outlive it.
  Bench(cluster::World& world, const Plan& plan);

  [[nodiscard]] cluster::World& world() { return world_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Inventory& inventory() const { return inventory_; }
  [[nodiscard]] const device::Telemetry& telemetry() const { return telemetry_; }
  [[nodiscard]] Readings readings() { return watch_.readings(); }
  [[nodiscard]] const std::vector<Subject>& subjects() const { return subjects_; }
  [[nodiscard]] Court court() const { return {subjects_, plan_.limits, plan_.mode != Mode::kQuick}; }
  [[nodiscard]] bool on_gpus() const;
  [[nodiscard]] bool has_working_device() const;
  /// Whether this rank's GPU has done timed work.
  [[nodiscard]] bool was_loaded() const { return was_loaded_; }
  /// The last other processes that were seen on the card after the start.
  [[nodiscard]] OtherProcesses& newcomers() { return newcomers_; }
  [[nodiscard]] std::size_t most_points() const;

  /// Collective. By rank, at rank 0 only.
  [[nodiscard]] std::vector<Readings> gather_readings();

  /// Collective. Runs a test that is no load.
  TestResult inspect(const Test& test);

  /// Collective. Steps the test's load for `seconds` after its first step, or until a stop is requested, on all ranks
  /// at once or on those `chosen` and their groups. Returns what each rank measured: the best step's rate in quick
  /// mode, and otherwise the median.
  std::vector<Measurement> measure(const Test& test, double seconds, const std::vector<int>* chosen = nullptr);

  /// Collective. The frame of measure(): calls `work` with a rig on this rank's group, and notes what it throws. What
  /// `work` leaves in its last argument outlives the alarm about an error, since freeing it may wait for the device.
  using Work = std::function<void(Rig&, Measurement&, std::unique_ptr<Load>&)>;
  std::vector<Measurement> on_groups(Scope scope, const Work& work, const std::vector<int>* chosen = nullptr);

  /// The ranks of this rank's group, after on_groups() has formed it.
  [[nodiscard]] const std::vector<int>& members(Scope scope) { return party(scope)->members(); }

 private:
  std::unique_ptr<cluster::Party>& party(Scope scope) { return parties_[static_cast<int>(scope)]; }
  void form_parties(Scope scope);
  Measurement work_in(cluster::Party& group, const Work& work);
  void step_for(double seconds, Load& load, Rig& rig, Measurement& own);
  void recover_from(const std::vector<Measurement>& all);

  cluster::World& world_;
  const Plan& plan_;
  device::Telemetry telemetry_;
  Inventory inventory_;
  std::vector<Subject> subjects_;
  Watch watch_;
  std::vector<bool> lost_;
  std::array<std::unique_ptr<cluster::Party>, 3> parties_;
  std::array<bool, 3> formed_{};
  OtherProcesses newcomers_;
  bool was_loaded_ = false;
};

}  // namespace assay::health
