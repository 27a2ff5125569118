#include "health/bench.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/stopwatch.hpp"
#include "sweep/statistics.hpp"

namespace assay::health {
namespace {

/// Empty if the device still runs a kernel.
std::string probe(cluster::World& world) {
  try {
    Rig rig(world, false, 1);
    WordBuffer words(rig.device(), 2);
    rig.kernels().write_pattern(words_of(words), {});
    return rig.kernels().compare_pattern(words_of(words), {}).words == 0 ? "" : "it returns wrong data";
  } catch (const OutOfMemory&) {
    return {};
  } catch (const RunError& error) {
    return error.what();
  }
}

void note(const Step& step, Measurement& own) {
  if (own.fault.empty()) own.fault = step.fault;
  if (own.fault.empty() && own.hash && step.hash != own.hash)
    own.fault = "the same work gave different bits on a repeat";
  if (!own.hash) own.hash = step.hash;
}

}  // namespace

Bench::Bench(cluster::World& world, const Plan& plan)
    : world_(world),
      plan_(plan),
      telemetry_(world.device().properties(), world.ranks()[world.rank()].local_rank),
      inventory_(take_inventory(world, telemetry_)),
      subjects_(introduce(world, inventory_)),
      watch_(telemetry_, inventory_.gpu, most_points()) {
  for (const Subject& subject : subjects_) lost_.push_back(!subject.device_error.empty());
}

bool Bench::on_gpus() const {
  return std::ranges::any_of(subjects_, [](const Subject& each) { return !each.place.device.uuid.empty(); });
}

bool Bench::has_working_device() const { return std::ranges::count(lost_, false) > 0; }

std::size_t Bench::most_points() const { return std::clamp(16384 / world_.size(), 16, 240); }

std::vector<Readings> Bench::gather_readings() { return world_.gather_values(readings()); }

TestResult Bench::inspect(const Test& test) {
  TestResult result{.test = &test};
  test.run(*this, result);
  return result;
}

std::vector<Measurement> Bench::measure(const Test& test, double seconds, const std::vector<int>* chosen) {
  const auto work = [&](Rig& rig, Measurement& own, std::unique_ptr<Load>& load) {
    load = test.make(rig);
    own.shape = load->shape();
    step_for(seconds, *load, rig, own);
  };
  return on_groups(test.scope, work, chosen);
}

void Bench::step_for(double seconds, Load& load, Rig& rig, Measurement& own) {
  constexpr int kLeastSteps = 2;
  note(load.step(), own);
  // After a rest, a burst no longer depends on how far the last load has pushed the clocks down.
  if (plan_.mode == Mode::kQuick && rig.has_own_gpu()) std::this_thread::sleep_for(std::chrono::milliseconds(150));
  if (world_.rank() == world_.size() - 1) rig.inject(plan_.injection);
  const Stopwatch stopwatch;
  const auto is_over = [&] {
    const bool due = stopwatch.seconds() >= seconds && own.timed_steps >= kLeastSteps;
    return due || (own.timed_steps > 0 && world_.control().stop_requested());
  };
  std::vector<double> rates;
  while (rig.world().max(is_over() ? 1 : 0) == 0) {
    const Step step = load.step();
    note(step, own);
    rates.push_back(step.work / step.seconds);
    own.rate = std::max(own.rate, rates.back());
    ++own.timed_steps;
    cluster::Control::progress();
  }
  own.median_rate = sweep::percentile(rates, 0.5);
  if (plan_.mode != Mode::kQuick) own.rate = own.median_rate;
  was_loaded_ = rig.on_gpu();
}

std::vector<Measurement> Bench::on_groups(Scope scope, const Work& work, const std::vector<int>* chosen) {
  form_parties(scope);
  Measurement own;
  const auto is_chosen = [&](int rank) { return chosen == nullptr || std::ranges::count(*chosen, rank) > 0; };
  cluster::Party* group = party(scope).get();
  if (group == nullptr) {
    own.skipped = "its device has failed";
  } else if (scope == Scope::kCluster &&
             std::ranges::all_of(subjects_, [](const Subject& each) { return each.place.node == 0; })) {
    own.skipped = "there is only one node";
  } else if (std::ranges::any_of(group->members(), is_chosen)) {
    own = work_in(*group, work);
  }
  std::vector<Measurement> all = world_.all_gather_value(own);
  recover_from(all);
  return all;
}

void Bench::form_parties(Scope scope) {
  if (std::exchange(formed_[static_cast<int>(scope)], true)) return;
  const int rank = world_.rank();
  const std::array colors = {rank, subjects_[rank].place.node, 0};
  party(scope) = cluster::Party::join(world_, lost_[rank] ? -1 : colors[static_cast<int>(scope)]);
}

Measurement Bench::work_in(cluster::Party& group, const Work& work) {
  Measurement own;
  own.leader = group.members().front();
  std::unique_ptr<Rig> rig;
  std::unique_ptr<Load> load;
  try {
    group.attempt([&] {
      rig = std::make_unique<Rig>(group.world(), plan_.mode != Mode::kQuick,
                                  cluster::ranks_sharing_device(world_.ranks(), world_.ranks()[world_.rank()]));
      try {
        work(*rig, own, load);
      } catch (const Unavailable& reason) {
        own.skipped = reason.what();
      }
      rig->kernels().compare_pattern({}, {});  // An error must not pass to the next test.
    });
    return own;
  } catch (const cluster::Abandoned& transfer) {
    own.skipped = "another rank of its group failed";
    if (own.fault.empty()) own.fault = transfer.what();
  } catch (const OutOfMemory& error) {
    own.skipped = error.what();
    own.short_of_memory = true;
  } catch (const RunError& error) {
    own.error = std::string("device error: ") + error.what();
  }
  own.timed_steps = 0;
  own.broke_group = group.members().size() > 1;
  load.reset();
  const std::string sign = probe(group.world());
  own.device_lost = !sign.empty() || (!own.error.empty() && plan_.injection == Injection::kError);
  if (own.device_lost && own.error.empty()) own.error = "device error, after another rank's: " + sign;
  return own;
}

void Bench::recover_from(const std::vector<Measurement>& all) {
  bool disturbed = false;
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    if (all[rank].device_lost) lost_[rank] = true;
    disturbed = disturbed || all[rank].device_lost || all[rank].broke_group;
  }
  if (!disturbed) return;
  cluster::Party::abort_collectives();
  parties_ = {};
  formed_ = {};
}

}  // namespace assay::health
