#include <algorithm>

#include "drivers/dispatcher.hpp"
#include "drivers/scoring.hpp"
#include "drivers/single_point.hpp"
#include "tests/dft/fixtures.hpp"

namespace assay::drivers {
namespace {

using namespace test;

/// Returns the molecules in the order in which they were done.
std::vector<std::int64_t> drive(dft::Engine& engine, const std::vector<Driver*>& drivers) {
  Dispatcher dispatcher([&](dft::Job job) { engine.submit(std::move(job)); });
  for (std::int64_t n = 0; n < std::ssize(drivers); ++n) dispatcher.start(n, *drivers[n]);
  std::vector<std::int64_t> done;
  while (!engine.idle()) std::ranges::copy(dispatcher.collect(engine.step()), std::back_inserter(done));
  return done;
}

/// One SCF, and then two from its state that give the slope of the energy along z of the last atom.
class Slope final : public Driver {
 public:
  static constexpr double kStep = 1e-3;

  std::vector<dft::Job> first_jobs() override { return {{.molecule = hydrogen(), .outputs = {.state = true}}}; }

  std::vector<dft::Job> next_jobs(std::vector<dft::Finished> results) override {
    if (results.size() == 2) {
      slope = (results[0].result.energy - results[1].result.energy) / (2 * kStep);
      return {};
    }
    centre_ = results[0].result;
    std::vector<dft::Job> jobs(2, {.molecule = hydrogen(), .start_state = results[0].state});
    jobs[0].molecule.positions_bohr[1][2] += kStep;
    jobs[1].molecule.positions_bohr[1][2] -= kStep;
    return jobs;
  }

  chem::MoleculeResult take_result() override { return centre_; }

  double slope = 0;

 private:
  chem::MoleculeResult centre_;
};

TEST(Dispatcher, RunsRoundsOfJobsBesideOtherMolecules) {
  dft::Method method = on_grid(0);
  method.grid_response = true;
  dft::Engine engine(cpu(), method, kAmpleMemory, kStateMemory);
  Slope slope;
  const auto single = single_points({.forces = false})(hydrogen());
  EXPECT_EQ(drive(engine, {&slope, single.get()}), (std::vector<std::int64_t>{1, 0}));
  const chem::MoleculeResult centre = slope.take_result();
  const chem::MoleculeResult plain = single->take_result();
  EXPECT_NEAR(slope.slope, -centre.forces.at(1)[2], 1e-5);
  EXPECT_EQ(plain.energy, centre.energy);
  EXPECT_TRUE(plain.forces.empty());
  EXPECT_EQ(engine.kept_bytes(), 0);
}

TEST(Dispatcher, GivesResultsInTheOrderOfTheJobs) {
  std::vector<dft::Job> jobs;
  Dispatcher dispatcher([&](dft::Job job) { jobs.push_back(std::move(job)); });
  const auto answer = [&](std::size_t job, double energy) {
    dft::Finished finished = {.index = jobs.at(job).index};
    finished.result.energy = energy;
    return dispatcher.collect({finished});
  };
  Slope slope;
  dispatcher.start(7, slope);
  EXPECT_TRUE(answer(0, 0).empty());
  EXPECT_TRUE(answer(2, -Slope::kStep).empty());
  EXPECT_EQ(answer(1, Slope::kStep), std::vector<std::int64_t>{7});
  EXPECT_EQ(slope.slope, 1);
}

TEST(Scoring, TellsAConvergedHamiltonianFromTheCoreHamiltonian) {
  dft::Engine engine(cpu(), on_grid(0), kAmpleMemory);
  dft::Job job = {.molecule = hydrogen(), .outputs = Scoring::outputs(true)};
  job.outputs.matrices.insert(chem::Matrix::kCore);
  const chem::MoleculeResult exact = run_jobs(engine, {job}).front().result;
  Scoring scoring(hydrogen(), exact.matrices[chem::Matrix::kFock], exact.matrices[chem::Matrix::kCore],
                  {.scf_from_prediction = true});
  drive(engine, {&scoring});
  EXPECT_EQ(scoring.take_result().energy, exact.energy);
  EXPECT_NEAR(scoring.take_predicted().energy, exact.energy, 1e-9);
  EXPECT_GT(scoring.take_true().energy, exact.energy + 1e-3);
  EXPECT_NEAR(scoring.scf_from_prediction().energy, exact.energy, 1e-9);
  EXPECT_LT(scoring.scf_from_prediction().cycles, exact.cycles);
}

}  // namespace
}  // namespace assay::drivers
