// The cost of everything round the DFT engine: reading a set, dealing it out, journalling, and writing the result file.
// Usage: [mpirun -np RANKS] bench_dft_workload [MOLECULES [ATOMS]]. Files go to the current folder, and are removed.
#include <fmt/core.h>
#include <sys/resource.h>

#include <filesystem>
#include <utility>

#include "dataset/writer.hpp"
#include "dft/workload.hpp"

namespace assay {
namespace {

/// Finishes all it holds in each step, at no cost.
class InstantEvaluator final : public dft::Evaluator {
 public:
  [[nodiscard]] int wanted() const override { return kSlots - static_cast<int>(finished_.size()); }
  [[nodiscard]] bool idle() const override { return finished_.empty(); }
  [[nodiscard]] dft::NamedSeconds stage_seconds() const override { return {}; }
  std::vector<dft::Finished> step() override { return std::exchange(finished_, {}); }

  void submit(dft::Job job) override {
    chem::MoleculeResult result;
    result.status = chem::Status::kConverged;
    result.forces = std::move(job.molecule.positions_bohr);
    finished_.push_back({job.index, std::move(result)});
  }

 private:
  static constexpr int kSlots = 32;
  std::vector<dft::Finished> finished_;
};

void write_chains(const std::filesystem::path& path, std::int64_t molecules, int atoms) {
  dataset::Entry entry;
  entry.numbers.assign(atoms, 6);
  for (int atom = 0; atom < atoms; ++atom) entry.positions_angstrom.push_back({1.4 * atom, 0, 0});
  const auto writer = dataset::make_hdf5_writer(path, std::nullopt);
  for (std::int64_t i = 0; i < molecules; ++i) writer->write(entry);
  writer->close();
}

double peak_megabytes() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024e-6;
}

void measure(cluster::World& world, std::int64_t molecules, int atoms) {
  const std::filesystem::path input = "bench_input.h5";
  world.on_root([&] { write_chains(input, molecules, atoms); });
  dft::WorkloadOptions options;
  options.store.inputs = {input};
  options.store.output = "bench_output.h5";
  options.store.overwrite = true;
  const dft::WorkloadResult result =
      dft::Workload(world, options).run([] { return std::make_unique<InstantEvaluator>(); });
  const double megabytes = world.max(peak_megabytes());
  if (!world.is_root()) return;
  fmt::print(
      "{} molecules of {} atoms, {} ranks: read {:.2f} s, deal and journal {:.2f} s, write {:.2f} s; at most {:.0f} MB "
      "a rank\n",
      result.summary.counts[chem::Status::kConverged], atoms, world.size(), result.read_seconds, result.compute_seconds,
      result.write_seconds, megabytes);
  std::filesystem::remove(input);
  std::filesystem::remove(options.store.output);
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  constexpr int kAspirinAtoms = 21;
  assay::cluster::World world;
  assay::measure(world, arguments.empty() ? 100'000 : std::stoll(arguments[0]),
                 arguments.size() > 1 ? std::stoi(arguments[1]) : kAspirinAtoms);
}
