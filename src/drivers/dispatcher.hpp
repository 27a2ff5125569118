// Runs the drivers of many molecules on one engine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "drivers/driver.hpp"

namespace assay::drivers {

class Dispatcher {
 public:
  /// `submit` hands a job to the engine.
  explicit Dispatcher(std::function<void(dft::Job)> submit) : submit_(std::move(submit)) {}

  /// Submits the driver's first jobs. The driver must stay until collect() has returned `molecule`.
  void start(std::int64_t molecule, Driver& driver);

  /// Takes what a step of the engine has returned, and submits the jobs that follow. Returns the molecules that are
  /// done.
  std::vector<std::int64_t> collect(std::vector<dft::Finished> finished);

 private:
  struct Round {
    std::int64_t molecule = 0;
    Driver* driver = nullptr;
    std::vector<dft::Finished> results;
    std::size_t awaited = 0;
  };

  void begin_round(std::int64_t molecule, Driver& driver, std::vector<dft::Job> jobs);

  std::function<void(dft::Job)> submit_;
  std::map<std::int64_t, Round> rounds_;  ///< By the index of the first job; the others follow it.
  std::int64_t next_index_ = 0;
};

}  // namespace assay::drivers
