// What a job can ask for, and the states that the engine keeps between jobs.
#include "tests/dft/fixtures.hpp"
#include "tests/support/expect.hpp"

namespace assay::dft {
namespace {

using namespace test;

TEST(Jobs, EachGetsWhatItAsksForAndNoMore) {
  Engine engine(cpu(), on_grid(0), kAmpleMemory);
  Outputs fock_only = {.forces = false};
  fock_only.matrices.insert(chem::Matrix::kFock);
  const auto answers = run_jobs(engine, {{.molecule = hydrogen(), .outputs = fock_only}, {.molecule = hydrogen()}});
  EXPECT_EQ(answers[0].result.energy, answers[1].result.energy);
  EXPECT_TRUE(answers[0].result.forces.empty());
  EXPECT_EQ(answers[1].result.forces.size(), 2);
  EXPECT_TRUE(answers[1].result.matrices[chem::Matrix::kFock].empty());

  const Hamiltonian& fock = answers[0].result.matrices[chem::Matrix::kFock];
  const auto given =
      run_jobs(engine, {{.molecule = hydrogen(), .outputs = fock_only, .given = {fock}, .runs_scf = false},
                        {.molecule = hydrogen(), .given = {fock}, .runs_scf = false}});
  EXPECT_NEAR(given[0].evaluations.at(0).energy, answers[0].result.energy, 1e-9);
  EXPECT_TRUE(given[0].evaluations.at(0).forces.empty());
  EXPECT_LT(largest_difference(flat(given[1].evaluations.at(0).forces), flat(answers[1].result.forces)), 1e-5);
}

TEST(Jobs, ARestartGivesTheSameResultsInFewerCycles) { expect_restarts_to_save_cycles(cpu()); }

Job keeping(const chem::Molecule& molecule) { return {.molecule = molecule, .outputs = {.state = true}}; }

TEST(Jobs, AStateTakesMemoryUntilItsLastPointerGoes) {
  Engine measuring(cpu(), on_grid(0), kAmpleMemory, kStateMemory);
  const auto measured = run_jobs(measuring, {keeping(hydrogen())});
  const std::int64_t bytes = measuring.kept_bytes();
  ASSERT_GE(bytes, 10 * 10 * 8);

  Engine engine(cpu(), on_grid(0), kAmpleMemory, bytes);
  auto answers = run_jobs(engine, {keeping(hydrogen()), keeping(hydrogen()), {.molecule = hydrogen()}});
  EXPECT_EQ(engine.kept_bytes(), bytes);
  EXPECT_EQ(answers[1].result.status, chem::Status::kFailed);
  EXPECT_TRUE(mentions(answers[1].result.message, "`state_bytes`"));
  EXPECT_EQ(answers[2].result.status, chem::Status::kConverged);

  answers = run_jobs(engine, {{.molecule = hydrogen(), .start_state = std::move(answers[0].state)}});
  EXPECT_EQ(answers[0].result.status, chem::Status::kConverged);
  EXPECT_EQ(engine.kept_bytes(), 0);
}

TEST(Jobs, TheRoomForStatesIsPartOfTheEnginesMemory) {
  const auto status_with = [](std::int64_t state_bytes) {
    Engine engine(cpu(), on_grid(0), kStateMemory, state_bytes);
    return run_jobs(engine, {{.molecule = hydrogen()}}).front().result.status;
  };
  EXPECT_EQ(status_with(0), chem::Status::kConverged);
  EXPECT_EQ(status_with(kStateMemory), chem::Status::kFailed);
}

TEST(Jobs, AStartFromAHamiltonianHasNoInitialFockMatrix) {
  Engine engine(cpu(), on_grid(0), kAmpleMemory);
  Job job = {.molecule = hydrogen(), .start_hamiltonian = Hamiltonian(100)};
  job.outputs.matrices.insert(chem::Matrix::kInitialFock);
  EXPECT_TRUE(mentions(run_jobs(engine, {job}).front().result.message, "initial Fock matrix"));
}

TEST(Jobs, AnScfThatFailsLeavesNoState) {
  Method method = on_grid(0);
  method.max_cycles = 1;
  Engine engine(cpu(), method, kAmpleMemory, kStateMemory);
  EXPECT_EQ(run_jobs(engine, {keeping(hydrogen())}).front().state, nullptr);
  EXPECT_EQ(engine.kept_bytes(), 0);
}

TEST(Jobs, AStateServesOnlyItsOwnEngineAtomsAndElectrons) {
  std::shared_ptr<const ScfState> state;
  {
    Engine engine(cpu(), on_grid(0), kAmpleMemory, kStateMemory);
    state = run_jobs(engine, {keeping(hydrogen())}).front().state;
    for (const Finished& answer :
         run_jobs(engine, {{.molecule = water(), .start_state = state},
                           {.molecule = cation(hydrogen()), .start_state = state},
                           {.molecule = hydrogen(), .start_hamiltonian = Hamiltonian(100), .start_state = state}})) {
      EXPECT_EQ(answer.result.status, chem::Status::kInvalid);
      EXPECT_TRUE(mentions(answer.result.message, "state"));
    }
  }
  Engine other(cpu(), on_grid(0), kAmpleMemory, kStateMemory);
  EXPECT_EQ(run_jobs(other, {{.molecule = hydrogen(), .start_state = state}}).front().result.status,
            chem::Status::kInvalid);
}

}  // namespace
}  // namespace assay::dft
