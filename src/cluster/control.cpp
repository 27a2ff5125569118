#include "cluster/control.hpp"

#include <utility>

#include "cluster/control_thread.hpp"
#include "kernels/api/activity.hpp"

namespace assay::cluster {

Control::Control(const HostGroup& world) : thread_(std::make_unique<Thread>(world)) {}

Control::~Control() = default;

void Control::set_phase(std::string phase) {
  progress();
  thread_->change([&](Thread::Settings& settings) {
    settings.phase = std::move(phase);
    settings.expected_wait_seconds = 0;
  });
}

void Control::progress() { kernels::note_progress(); }

void Control::expect_wait(double seconds) {
  thread_->change([&](Thread::Settings& settings) { settings.expected_wait_seconds = seconds; });
}

bool Control::stop_requested() const { return thread_->stop_requested(); }

void Control::request_stop() { thread_->request_stop(); }

void Control::set_stoppable(bool stoppable) {
  thread_->change([&](Thread::Settings& settings) { settings.stoppable = stoppable; });
}

void Control::set_timeout(double seconds) {
  thread_->change([&](Thread::Settings& settings) { settings.timeout_seconds = seconds; });
}

void Control::set_placement(std::vector<std::string> names, bool on_cpu) {
  thread_->change([&](Thread::Settings& settings) {
    settings.names = std::move(names);
    settings.computing_counts = on_cpu;
  });
}

void Control::on_failure(std::function<void(const Failure&)> report) {
  thread_->change([&](Thread::Settings& settings) { settings.report = std::move(report); });
}

int Control::fail(const Failure& failure) { return thread_->fail(failure); }

}  // namespace assay::cluster
