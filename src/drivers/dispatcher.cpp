#include "drivers/dispatcher.hpp"

#include <iterator>
#include <stdexcept>
#include <utility>

namespace assay::drivers {

void Dispatcher::start(std::int64_t molecule, Driver& driver) {
  std::vector<dft::Job> jobs = driver.first_jobs();
  if (jobs.empty()) throw std::logic_error("a driver must begin with a job");
  begin_round(molecule, driver, std::move(jobs));
}

void Dispatcher::begin_round(std::int64_t molecule, Driver& driver, std::vector<dft::Job> jobs) {
  rounds_[next_index_] = {.molecule = molecule,
                          .driver = &driver,
                          .results = std::vector<dft::Finished>(jobs.size()),
                          .awaited = jobs.size()};
  for (dft::Job& job : jobs) {
    job.index = next_index_++;
    submit_(std::move(job));
  }
}

std::vector<std::int64_t> Dispatcher::collect(std::vector<dft::Finished> finished) {
  std::vector<std::int64_t> done;
  for (dft::Finished& job : finished) {
    const auto at = std::prev(rounds_.upper_bound(job.index));
    Round& round = at->second;
    const std::int64_t place = job.index - at->first;
    round.results.at(place) = std::move(job);
    if (--round.awaited > 0) continue;
    std::vector<dft::Job> jobs = round.driver->next_jobs(std::move(round.results));
    if (jobs.empty()) {
      done.push_back(round.molecule);
    } else {
      begin_round(round.molecule, *round.driver, std::move(jobs));
    }
    rounds_.erase(at);
  }
  return done;
}

}  // namespace assay::drivers
